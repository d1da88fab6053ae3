"""What an installation may have around its DAG files that Backbeat does not honour."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import entry_points

from backbeat.airflow_config import AirflowConfig
from backbeat.authoring import policies
from backbeat.checking.project import Project
from backbeat.settings import Settings

_MUTATION_HOOK = re.compile(rb"^[^#\n]*\btask_instance_mutation_hook\b", re.MULTILINE)


def unhonoured(project: Project, deployments: list[Settings]) -> Iterator[str]:
    folders = sorted({folder for settings in deployments for folder in settings.import_folders})
    for path in (folder / f"{policies.MODULE}.py" for folder in folders):
        if path.is_file() and _MUTATION_HOOK.search(path.read_bytes()):
            yield f"The task_instance_mutation_hook in {project.name_of(path)} is not called. Use a task_policy."
    for entry in entry_points(group="airflow.policy"):
        yield f"The cluster policies of {entry.value} are not run. Import them in {policies.MODULE}.py."
    environments = (os.environ, *({"AIRFLOW_HOME": str(folder)} for folder in folders))
    backends = filter(None, (AirflowConfig(each).find("core", "xcom_backend") for each in environments))
    for backend in dict.fromkeys(backends):
        if backend.text and not backend.text.endswith((".BaseXCom", ".XComModel")):
            yield f"The XCom backend {backend.text} ({backend.origin}) is not used: an XCom is a row of at most 48 KB."
