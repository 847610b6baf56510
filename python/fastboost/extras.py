"""Optional dependencies."""

import importlib


def require(module: str, extra: str) -> None:
    """Imports `module`, or raises an ImportError that names the extra which installs it."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module}, which failed to import: pip install "fastboost-trees[{extra}]"',
            name=module,
        ) from error
