"""Maps monotone and interaction constraints from the user's columns to feature indices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastboost.arrays import Params
from fastboost.data.dataset import Dataset
from fastboost.data.features import blanks
from fastboost.data.matrix import replace_columns
from fastboost.data.schema import Schema


class _FeatureConstraints(list[Any]):
    """A constraint that is by feature index already, unlike the user's, which is by column."""


def _read_column_directions(constraints: Any, schema: Schema, name: str) -> list[int]:
    if hasattr(constraints, "items"):
        # A pandas Series too. With its default index, the labels are positions.
        by_column = dict(constraints.items())
        directions = [0] * schema.input_count
        for column, direction in zip(schema.find(by_column, name), by_column.values(), strict=True):
            directions[column] = int(direction)
        return directions
    directions = [int(direction) for direction in constraints]
    if len(directions) != schema.input_count:
        raise ValueError(f"{name} has {len(directions)} entries, but X has {schema.input_count} columns")
    return directions


def has_redundant_categories(schema: Schema, column: int) -> bool:
    """Whether a column's categories include values that its second reading orders."""
    if column not in schema.second_readings:
        return False
    text_format = schema[schema.second_readings[column]].text_format
    return text_format is None or text_format.keeps_categories


def monotone_directions(constraints: Any, schema: Schema, name: str = "monotone_constraints") -> list[int]:
    """By feature, or empty if none is constrained."""
    if constraints is None or isinstance(constraints, _FeatureConstraints):
        return list(constraints or ())
    directions = _read_column_directions(constraints, schema, name)
    directions += [directions[column] for column in schema.second_readings]
    for column in schema.unordered_categorical:
        has_categories = bool(schema[column].categories) and has_redundant_categories(schema, column)
        if directions[column] and (column not in schema.second_readings or has_categories):
            raise ValueError(f"{name} cannot apply to column {schema.describe(column)}, which is categorical")
        directions[column] = 0
    return directions if any(directions) else []


def drop_constrained_categories(
    dataset: Dataset, constraints: Any, name: str = "monotone_constraints", known: Schema | None = None
) -> Dataset:
    """Leaves a monotone column that has two readings only the ordered one.

    `known` is the schema of `init_model`. A column whose categories it uses keeps them.
    """
    schema = dataset.schema
    if constraints is None or not schema.second_readings:
        return dataset
    directions = _read_column_directions(constraints, schema, name)
    columns = [
        column
        for column in schema.second_readings
        if directions[column] and has_redundant_categories(schema, column)
    ]
    if known is not None:
        columns = [column for column in columns if not known[column].categories]
    if not columns:
        return dataset
    features = {column: [replace(schema[column], categories=(), aliases=())] for column in columns}
    matrix = replace_columns(dataset.rows.matrix, dict.fromkeys(columns, blanks(len(dataset))))
    return dataset.encoded_as(schema.with_features(features), matrix)


def resolve_interaction_groups(constraints: Any, schema: Schema) -> list[set[int]] | None:
    """The feature indices of each group of `interaction_constraints`, or None if there is no constraint."""
    if constraints is None:
        return None
    if isinstance(constraints, _FeatureConstraints):
        return [set(group) for group in constraints]
    groups = [set(schema.find(group, "interaction_constraints")) for group in constraints]
    for column, index in schema.second_readings.items():
        groups = [group | {index} if column in group else group for group in [*groups, {column}]]
    return groups


def extend_constraints(params: Params, schema: Schema, sources: Sequence[tuple[int, ...]]) -> Params:
    """Constraints by feature index, extended to derived features whose source columns are `sources`.

    A derived feature belongs to every interaction group that contains all its source columns.
    """
    monotone = monotone_directions(params["monotone_constraints"], schema)
    groups = resolve_interaction_groups(params["interaction_constraints"], schema)
    extended_groups = None
    if groups is not None:
        groups += [{column} for column in schema.categorical]
        extended_groups = _FeatureConstraints(
            [*group, *(len(schema) + i for i, columns in enumerate(sources) if group.issuperset(columns))]
            for group in groups
        )
    return {
        "monotone_constraints": _FeatureConstraints(monotone + [0] * len(sources)) if monotone else None,
        "interaction_constraints": extended_groups,
    }
