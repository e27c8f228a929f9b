"""The mutants that no case catches, each with the reason. The list is survivors.toml."""

import tomllib
from pathlib import Path

LIST = Path(__file__).with_name("survivors.toml")


def explained(block: str) -> dict[str, str]:
    """Why each survivor of a block cannot be caught, by its name."""
    entries = tomllib.loads(LIST.read_text(encoding="utf-8")).get(block, [])
    return {entry["mutant"]: entry["why"] for entry in entries}
