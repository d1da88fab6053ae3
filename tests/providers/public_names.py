"""Reads public_names.txt."""

from pathlib import Path


def _names(section):
    rows = map(str.split, section.strip().splitlines()[1:])
    return [f"airflow.{module}.{name}".replace("...", ".") for module, *names in rows for name in names]


CORE, TESTED, OTHER = map(_names, Path(__file__).with_suffix(".txt").read_text().split("##")[1:])


def importing(dotted_names):
    """A program that prints each of the names that does not import, with the reason."""
    return f"""
        for dotted in {list(dotted_names)!r}:
            try:
                exec("from {{0}} import {{2}}".format(*dotted.rpartition(".")), {{}})
            except Exception as error:
                print(dotted, error)
    """
