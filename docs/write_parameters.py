"""Writes parameters.md from the parameters' one definition: python docs/write_parameters.py"""

from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import fastboost as fb


def _row(field: Field[Any]) -> str:
    return f"| `{field.name}` | `{field.default!r}` | {field.metadata['allowed'].words} | {field.metadata['description']} |"


def page() -> str:
    """Each parameter appears under the estimators that share its definition."""
    owners: dict[str, list[str]] = {}
    estimators = [name for name in fb.__all__ if hasattr(getattr(fb, name), "__dataclass_fields__")]
    for name in estimators:
        for field in fields(getattr(fb, name)):
            owners.setdefault(_row(field), []).append(name)
    sections: dict[str, list[str]] = {}
    for row, names in owners.items():
        sections.setdefault("All estimators" if names == estimators else ", ".join(names), []).append(row)
    head = "| Parameter | Default | Values | Meaning |\n|---|---|---|---|"
    return (
        "\n\n".join(
            [
                "# Parameters",
                "A value that you give is obeyed exactly. What is left at `'auto'` is chosen from the data, and can be\n"
                "read afterwards in `params_`. `write_parameters.py` writes this page from their definitions.",
                *(f"## {title}\n\n{head}\n" + "\n".join(rows) for title, rows in sections.items()),
            ]
        )
        + "\n"
    )


if __name__ == "__main__":
    Path(__file__).with_name("parameters.md").write_text(page(), encoding="utf-8")
