"""Seeded random DAGs, as plain data. `actors.py` makes DAGs of them, and `model.py` says what must come of them."""

from dataclasses import dataclass, field

POOLS = {"narrow": 2, "wide": 5}

RULES = (
    *("all_success", "all_done", "none_failed") * 3,
    *("all_failed", "all_skipped", "none_skipped", "none_failed_min_one_success"),
    *("one_success", "one_failed", "one_done", "always"),
)

ACTS = (*("succeed",) * 10, "fail", "skip", "fail_once", "fail_once", "reschedule", "defer")


@dataclass
class Part:
    """A task. A `branch` follows `chosen`, a `list` returns `acts`, and a `mapped` task has an instance for each."""

    task_id: str
    act: str
    parents: list[str]
    rule: str = "all_success"
    chosen: str | None = None
    acts: list[str] = field(default_factory=list)
    seconds: float = 0
    pool: str | None = None
    limit: int | None = None


@dataclass
class Script:
    dag_id: str
    started_by: str
    runs: int
    max_active_runs: int
    max_active_tasks: int
    parts: list[Part]


def invent(random, number, runs):
    parts = []
    for _ in range(random.randint(2, 5)):
        parts += _scene(random, parts)
    for part in parts:
        part.seconds = random.choice([0, 0, 0, 0.01, 0.05])
        part.pool = random.choice([None] * 8 + [*POOLS])
        part.limit = random.choice([None] * 8 + [1, 2])
    started_by = ("schedule", "backfill", "trigger")[number % 3]
    return Script(f"chaos_{number}", started_by, runs, random.choice([1, 2, 4]), random.choice([2, 4, 16]), parts)


def _scene(random, before):
    """One task, a branch with its sides, a list with what is mapped over it, or a fan with its join."""
    # Only its own sides follow a branch, as it would skip any other child.
    names = [part.task_id for part in before if part.act != "branch"]
    parents = random.sample(names, min(len(names), random.choice([0, 1, 1, 1, 2, 3])))
    name, rule = f"t{len(before)}", random.choice(RULES) if parents else "all_success"
    sides = [Part(f"{name}_{side}", random.choice(ACTS), [name]) for side in "ab"]
    match random.choice(["one"] * 4 + ["branch", "map", "fan"]):
        case "branch":
            return [Part(name, "branch", parents, rule, chosen=random.choice(sides).task_id), *sides]
        case "map":
            acts = random.choices(ACTS, k=random.randint(0, 4))
            return [Part(name, "list", parents, rule, acts=acts), Part(f"{name}_each", "mapped", [name], acts=acts)]
        case "fan":
            join = Part(f"{name}_join", "succeed", [side.task_id for side in sides], random.choice(RULES))
            return [Part(name, "succeed", parents, rule), *sides, join]
        case _:
            return [Part(name, random.choice(ACTS), parents, rule)]
