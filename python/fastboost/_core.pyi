"""The engine. Gradients, hessians and training scores are outputs by rows."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, overload

import numpy as np

from fastboost.arrays import Array, Floats, Matrix

ISA: str
SUPPORTED_ISAS: list[str]
MAX_ROWS: int
MAX_BINS: int
BLENDS: int
CONTINUES: int
NODE: np.dtype[Any]

def default_threads() -> int: ...
def code_strings(column: Any) -> tuple[Array, list[str]]: ...
def count_codes(codes: Array, labels: int) -> Array: ...
def spread_codes(codes: Array, table: Array) -> Array: ...
def combined_keys(columns: list[Array], sizes: Sequence[int]) -> Array: ...
def exponential(scores: Floats, /) -> Floats: ...
def logistic(scores: Floats, factor: float, /) -> Floats: ...
def softmax(scores: Floats, /) -> Floats: ...
def sampled_rows(rows: int, max_bin: int) -> Array: ...
def checksum(bytes: Array, earlier: int) -> int: ...
def threshold_conditions(name: str, threshold: str, default_left: bool, blends: bool) -> list[str]: ...
def take_profile(enable: bool) -> dict[str, float]: ...

class Team:
    def __init__(self, threads: int) -> None: ...
    @property
    def size(self) -> int: ...
    def for_each(self, tasks: int, body: Callable[[int], None]) -> None: ...
    def stop(self) -> None: ...

class RowRuns:
    def __init__(self, starts: Array, numbers: Array, all_rows: int) -> None: ...

class Reducer:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self, rank: int, workers: int, exchange: Callable[[list[Any]], Sequence[Any]], rows: RowRuns | None
    ) -> None: ...

class Tree:
    def __init__(self, nodes: Array, values: Floats, categories: Array) -> None: ...
    def __len__(self) -> int: ...
    def remove_unreachable_branches(self) -> Tree: ...
    def revalued(self, values: Floats, monotone: Sequence[int], min_rows: int) -> Tree: ...
    @property
    def width(self) -> int: ...
    @property
    def nodes(self) -> Array: ...
    @property
    def values(self) -> Floats: ...
    @property
    def categories(self) -> Array: ...

class Ensemble:
    def __init__(self, features: int, width: int) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, tree: int, /) -> Tree: ...
    def add(self, tree: Tree, output: int, weight: float) -> None: ...
    def extend(
        self,
        fields: dict[str, Array],
        values: Floats,
        categories: Array,
        sizes: Array,
        outputs: Array,
        weights: Floats,
    ) -> None: ...
    def node_fields(self) -> dict[str, Array]: ...
    def split_totals(self) -> Floats: ...
    @property
    def sizes(self) -> Array:
        """By tree: its nodes, its width and its categories. The next three are all the trees' in turn."""
    @property
    def nodes(self) -> Array: ...
    @property
    def values(self) -> Floats: ...
    @property
    def categories(self) -> Array: ...
    def weight(self, tree: int) -> float: ...
    def set_weight(self, tree: int, weight: float) -> None: ...
    def truncate(self, trees: int) -> None: ...
    @property
    def features(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def outputs(self) -> Array: ...
    @property
    def weights(self) -> Floats: ...

class Wording:
    def __init__(self, names: dict[int, str], numeric: set[int], classes: Sequence[str]) -> None: ...
    def rules(self, tree: Tree, values: Floats, branches: Callable[[int], list[tuple[str, int]]]) -> str: ...

class Predictor:
    def __init__(self, ensemble: Ensemble, begin: int, end: int) -> None: ...
    def add_scores(self, X: Matrix, scores: Floats, threads: int | Team) -> None: ...
    def find_leaves(self, X: Matrix, threads: int) -> Array: ...

class Median:
    def __init__(self, ensemble: Ensemble) -> None: ...
    def find(self, X: Matrix, trees: int, threads: int | Team) -> Floats: ...

class Derivation:
    def add(self, sources: Sequence[int], sizes: Sequence[int], keys: Array, values: Array) -> None: ...
    def derive(self, X: Matrix, threads: int | Team) -> Array: ...

class Scorer:
    def __init__(
        self, predictor: Predictor, derivation: Derivation, intercept: Sequence[float], squeezed: bool
    ) -> None: ...
    def score(self, X: Matrix, /) -> Floats | None: ...

class Explainer:
    def __init__(self, ensemble: Ensemble, sources: Sequence[Sequence[int]]) -> None: ...
    @property
    def expected(self) -> Floats: ...
    def explain(self, X: Matrix, background: Matrix | None, values: Floats, threads: int) -> None: ...

class BinnedData:
    def __init__(
        self,
        X: Matrix,
        levels: Sequence[int],
        max_bin: int,
        bundle: bool,
        max_conflict_rate: float,
        min_rows: int,
        team: Team,
    ) -> None: ...
    def add_page(self, X: Matrix, path: bytes, team: Team) -> None: ...
    def finish_writing(self) -> None: ...
    def cuts(self, feature: int) -> Floats: ...
    def bins(self, feature: int) -> Array: ...
    @property
    def bundles(self) -> list[list[list[int]]]: ...

class ValueSketch:
    def __init__(self, max_bin: int) -> None: ...
    def add(self, X: Matrix, team: Team) -> None: ...
    def merge(self, reducer: Reducer) -> None: ...
    def take_sample(self, sample: Matrix, all_rows: int, team: Team) -> bool: ...
    def without_pages(
        self,
        sample: Matrix,
        levels: Sequence[int],
        all_rows: int,
        bundle: bool,
        max_conflict_rate: float,
        team: Team,
    ) -> BinnedData: ...

class ProposalData:
    def __init__(
        self,
        X: Matrix,
        levels: Sequence[int],
        max_bin: int,
        bundle: bool,
        max_conflict_rate: float,
        min_rows: int,
        team: Team,
    ) -> None: ...
    def propose(self, index: int, weights: Array) -> Floats: ...

class SortedColumns:
    def __init__(self, X: Matrix, levels: Sequence[int], team: Team) -> None: ...

class QuinlanData:
    def __init__(self, X: Matrix, levels: Sequence[int], gain_ratio: bool) -> None: ...

class LeafQuantiles:
    def find(
        self,
        values: Floats,
        weights: Array | None,
        in_bag: Array | None,
        leaves: Array,
        nodes: int,
        level: float,
        reach: float,
        team: Team,
        scores: Floats | None = None,
    ) -> Floats: ...

def newton_values(
    gradient: Array, hessian: Array, reg_lambda: float, reg_alpha: float, limit: float
) -> Floats: ...

class Queries:
    def __init__(self, rows: Array, starts: Array) -> None: ...
    def order(self, scores: Floats, team: Team) -> Array: ...
    def gradients(
        self, scores: Floats, gains: Array, truncation: int, gradient: Array, hessian: Array, team: Team
    ) -> None: ...

def descend(
    parts: list[Matrix],
    gradient: Floats,
    hessian: Floats,
    reg_lambda: float,
    reg_alpha: float,
    weights: Floats,
    change: Floats,
    team: Team,
) -> float: ...
def add_ordered_statistics(
    levels: Array,
    count: int,
    target: Floats,
    weight: Floats,
    twins: Array | None,
    order: Array,
    prior_weight: float,
    share: float,
    statistics: Array,
) -> None: ...

class Growth:
    leafwise: ClassVar[Growth]
    depthwise: ClassVar[Growth]
    symmetric: ClassVar[Growth]

class SplitRules:
    def __init__(
        self,
        reg_lambda: float,
        reg_alpha: float,
        max_delta_step: float,
        min_split_gain: float,
        min_child_weight: float,
        min_child_samples: int,
        max_one_hot: int,
        min_category_count: int,
        category_smoothing: float,
        monotone: Sequence[int],
        entropy: bool = False,
    ) -> None: ...

class FeatureRules:
    def __init__(
        self,
        colsample_bytree: float,
        colsample_bylevel: float,
        colsample_bynode: float,
        interaction_groups: Sequence[Sequence[int]],
        constrained: bool,
    ) -> None: ...

class TreeOptions:
    def __init__(
        self,
        growth: Growth,
        max_leaves: int | None,
        max_depth: int | None,
        prune: bool,
        precise: bool,
        rules: SplitRules,
        features: FeatureRules,
        exhaustive: bool = False,
        min_split_rows: int = 0,
        routes_all: bool = True,
    ) -> None: ...

class RowSampler:
    def __init__(self, rows: int, team: Team, reducer: Reducer | None = None) -> None: ...
    def uniform(self, rate: float, active: Array | None, seed: int, in_bag: Array) -> None: ...
    def goss(
        self,
        gradient: Array,
        hessian: Array,
        top_rate: float,
        other_rate: float,
        active: Array | None,
        seed: int,
        in_bag: Array,
    ) -> None: ...
    def mvs(
        self, gradient: Array, hessian: Array, rate: float, active: Array | None, seed: int, in_bag: Array
    ) -> None: ...

class TreeLearner:
    @overload
    def __init__(
        self,
        data: BinnedData,
        options: TreeOptions,
        team: Team,
        subtract: bool = True,
        reducer: Reducer | None = None,
    ) -> None: ...
    @overload
    def __init__(self, data: SortedColumns, options: TreeOptions, team: Team, max_bin: int = 0) -> None: ...
    @overload
    def __init__(self, data: ProposalData | QuinlanData, options: TreeOptions, team: Team) -> None: ...
    def grow(
        self,
        gradient: Array,
        hessian: Array | None,
        in_bag: Array | None,
        seed: int,
        leaves: Array,
        first: int = 0,
    ) -> list[Tree]: ...
    def route(self, tree: Tree, leaves: Array) -> None: ...
    def add_scores(self, trees: Sequence[Tree], weight: float, leaves: Array, scores: Floats) -> None: ...
