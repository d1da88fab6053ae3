from tests.chaos.conftest import stage  # noqa: F401 (a fixture)
from tests.engine.conftest import gates  # noqa: F401 (a fixture)
