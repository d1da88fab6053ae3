"""Airflow's import paths, from 1.10, 2 and 3, and what Backbeat serves at each.

`MODULES` maps a module's path to its names, and each name to a target: `module:attribute`, or a module. Targets are
texts, so nothing is imported until a name is used. Packages above a listed module exist without being listed.
"""

Names = dict[str, str]

EVERYTHING = "*"
"""The name whose target is a module that supplies all names not listed."""


def _of(module: str, names: str = "", **renamed: str) -> Names:
    """Names from a module under `backbeat`; `renamed` has Airflow's name on the left."""
    pairs = {name: name for name in names.split()} | renamed
    return {theirs: f"backbeat.{module}:{ours}" for theirs, ours in pairs.items()}


def _all_of(module: str) -> Names:
    return {EVERYTHING: f"backbeat.{module}"}


_DAG = _of("authoring.airflow_dag", DAG="AirflowDAG")
_DAG_DECORATOR = _of("authoring.airflow_dag", dag="airflow_dag")
_SDK_DAG = _of("authoring.airflow_dag", DAG="SdkDAG", dag="sdk_dag")
_OPERATOR = _of("authoring.operator", "BaseOperator BaseOperatorLink")
_CHAINS = _of("authoring.edges", "chain chain_linear cross_downstream")
_LABELS = _of("authoring.edges", "Label EdgeModifier")
_GROUPS = _of("authoring.groups", "TaskGroup MappedTaskGroup")
_GROUP_DECORATOR = _of("authoring.group_decorator", "task_group")
_DECORATORS = _of("operators.decorators", "task setup teardown") | _GROUP_DECORATOR
_MAPPING = _of("authoring.mapping", "MappedOperator OperatorPartial")
_XCOM_ARG = _of("authoring.xcom_arg", "XComArg PlainXComArg")
_XCOM = _of(
    "authoring.xcoms",
    "XCom XCOM_RETURN_KEY LazyXComSequence",
    LazyXComAccess="LazyXComSequence",
    LazyXComSelectSequence="LazyXComSequence",
)
_PARAMS = _of("authoring.params", "Param ParamsDict DagParam")
_CONTEXT = _of("authoring.context", "Context get_current_context")
_PARSING_CONTEXT = _of("compat.values", get_parsing_context="ParsingContext")
_UNSET = _of("authoring.unset", "NOTSET ArgNotSet", SET_DURING_EXECUTION="NOTSET")
_TASK_INSTANCE = _of("authoring.task_instance", "TaskInstanceKey") | _of("compat.models", "TaskInstance")
_DAG_RUN = _of("authoring.dag_run", "DagRun")
_DAG_BAG = _of("testing.dagbag", "DagBag")
_STATES = _of("authoring.enums", "State DagRunState TaskInstanceState")
_VARIABLE = _of("authoring.variable", "Variable")
_CONNECTION = _of("authoring.connection", "Connection")
_HOOK = _of("authoring.hook", "BaseHook")
_NOTIFIER = _of("authoring.notifier", "BaseNotifier")
_SENSOR = _of("authoring.sensor", "BaseSensorOperator PokeReturnValue poke_mode_only")
_SKIPPING = _of("operators.branch", "SkipMixin")
_EXCEPTION = _of("authoring.exceptions", "AirflowException")
_CONF = _of("authoring.configuration", "conf AirflowConfigParser")
_CONF_METHODS = ("get", "getboolean", "getint", "getfloat", "getsection", "has_option", "as_dict", "set")
_SECRETS_BACKEND = _of("authoring.secrets", "BaseSecretsBackend")
_DAG_MODEL = _of("authoring.dag_model", "DagModel")
_TABLES = _of(
    "compat.orm",
    "Base DagCode DagPickle DagTag DagWarning ImportError Log Pool RenderedTaskInstanceFields SlaMiss TaskFail "
    "TaskReschedule Trigger SerializedDagModel ParseImportError",
)
_CALLBACK_TYPES = _of(
    "compat.values", DagStateChangeCallback="StateChangeCallback", TaskStateChangeCallback="StateChangeCallback"
)
_ASSETS = _of(
    "authoring.assets",
    "Asset AssetAlias AssetAll AssetAny AssetRef BaseAsset Dataset Metadata Model",
    DatasetAlias="AssetAlias",
    DatasetAll="AssetAll",
    DatasetAny="AssetAny",
    BaseDataset="BaseAsset",
)
_TRIGGER_TIMETABLES = _of(
    "authoring.schedules", "CronTriggerTimetable DeltaTriggerTimetable MultipleCronTriggerTimetable"
)
_INTERVAL_TIMETABLES = _of("authoring.schedules", "CronDataIntervalTimetable DeltaDataIntervalTimetable")
_EVENTS_TIMETABLE = _of("authoring.schedules", "EventsTimetable")
_ASSET_TIMETABLES = _of(
    "authoring.schedules",
    "AssetOrTimeSchedule AssetTriggeredTimetable",
    DatasetOrTimeSchedule="AssetOrTimeSchedule",
    DatasetTriggeredTimetable="AssetTriggeredTimetable",
)
_SIMPLE_TIMETABLES = _of("authoring.schedules", "NullTimetable OnceTimetable ContinuousTimetable") | _ASSET_TIMETABLES

# Each key is one or more paths under `airflow`, with spaces between them.
_CORE: dict[str, Names] = {
    # Defining DAGs
    "models.dagbag dag_processing.dagbag": _DAG_BAG,
    "models": (
        _DAG_BAG
        | _DAG
        | _OPERATOR
        | _MAPPING
        | _PARAMS
        | _VARIABLE
        | _CONNECTION
        | _TASK_INSTANCE
        | _DAG_RUN
        | _XCOM
        | _DAG_MODEL
        | _TABLES
        | _of("compat.models", "clear_task_instances")
        | _SKIPPING
    ),
    "sdk": (
        _SDK_DAG
        | _DECORATORS
        | _OPERATOR
        | _CHAINS
        | _LABELS
        | _GROUPS
        | _XCOM_ARG
        | _PARAMS
        | _CONTEXT
        | _PARSING_CONTEXT
        | _STATES
        | _VARIABLE
        | _CONNECTION
        | _HOOK
        | _NOTIFIER
        | _SENSOR
        | _SKIPPING
        | _CONF
        | _ASSETS
        | _TRIGGER_TIMETABLES
        | _INTERVAL_TIMETABLES
        | _EVENTS_TIMETABLE
        | _ASSET_TIMETABLES
        | _of("authoring.enums", "TriggerRule WeightRule")
        | _of("authoring.templates", "literal")
        | _of("operators.asset", "asset")
        | _of("compat.absent", "AssetWatcher ObjectStoragePath")
        | _of("operators.branch", "BaseBranchOperator BranchMixIn")
    ),
    "models.dag": (
        _DAG
        | _DAG_DECORATOR
        | _CALLBACK_TYPES
        | _of("authoring.dag_model", "DagModel get_last_dagrun")
        | _of("compat.orm", "DagTag")
    ),
    "sdk.definitions.dag": _SDK_DAG | _CALLBACK_TYPES,
    "decorators": _DAG_DECORATOR | _DECORATORS,
    "sdk.definitions.decorators": _of("authoring.airflow_dag", dag="sdk_dag") | _DECORATORS,
    "decorators.task_group sdk.definitions.decorators.task_group": _GROUP_DECORATOR,
    "decorators.setup_teardown": _of("operators.decorators", setup_task="setup", teardown_task="teardown"),
    "decorators.base sdk.bases.decorator": (
        _of("authoring.task_decorator", "DecoratedOperator TaskDecorator task_decorator_factory get_unique_task_id")
        | _of("authoring.calling", "determine_kwargs")
    ),
    "models.baseoperator sdk.bases.operator": _OPERATOR | _CHAINS | _MAPPING | _CALLBACK_TYPES,
    "models.baseoperatorlink sdk.bases.operatorlink": _of("authoring.operator", "BaseOperatorLink"),
    "models.abstractoperator sdk.definitions._internal.abstractoperator": (
        _of("authoring.node", "AbstractOperator") | _CALLBACK_TYPES
    ),
    "models.mappedoperator sdk.definitions.mappedoperator": _MAPPING,
    "models.taskmixin sdk.definitions._internal.mixins": _of("authoring.edges", "DependencyMixin"),
    "models.xcom_arg sdk.definitions.xcom_arg": _XCOM_ARG,
    "models.param sdk.definitions.param": _PARAMS,
    "models.skipmixin sdk.bases.skipmixin": _SKIPPING,
    "utils.task_group sdk.definitions.taskgroup": _GROUPS,
    "utils.edgemodifier sdk.definitions.edges": _LABELS,
    "utils.dag_cycle_tester": _of("authoring.ordering", check_cycle="topological_order"),
    "utils.dag_parsing_context": _PARSING_CONTEXT,
    "utils.decorators": _of("authoring.helpers", "apply_defaults"),
    "utils.template sdk.definitions.template": _of("authoring.templates", "literal"),
    "utils.trigger_rule task.trigger_rule": _of("authoring.enums", "TriggerRule"),
    "utils.weight_rule task.weight_rule": _of("authoring.enums", "WeightRule"),
    "utils.types": _of("authoring.enums", "DagRunType") | _UNSET,
    "sdk.definitions._internal.types": _UNSET,
    # Inside a task
    "exceptions": _all_of("authoring.exceptions"),
    "sdk.exceptions": _all_of("authoring.exceptions") | _of("authoring.variable", "AirflowRuntimeError"),
    "utils.context sdk.definitions.context": _CONTEXT | _of("authoring.context", "context_merge"),
    "models.taskinstance models.taskinstancekey": (
        _TASK_INSTANCE | _CONTEXT | _STATES | _of("compat.models", "clear_task_instances")
    ),
    "sdk.types": (
        _of("authoring.task_instance", RuntimeTaskInstanceProtocol="TaskInstance")
        | _of("authoring.dag_run", DagRunProtocol="DagRun")
    ),
    "sdk.execution_time.task_runner": _of("authoring.task_instance", RuntimeTaskInstance="TaskInstance"),
    "models.dagrun": _DAG_RUN | _STATES,
    "models.xcom utils.xcom sdk.execution_time.xcom sdk.execution_time.lazy_sequence": _XCOM,
    "utils.state": _STATES,
    "utils.operator_helpers sdk.execution_time.context": (
        _of("authoring.context_variables", "context_to_airflow_vars AIRFLOW_VAR_NAME_FORMAT_MAPPING")
        | _of("authoring.calling", "determine_kwargs make_kwargs_callable")
    ),
    "utils.timeout sdk.execution_time.timeout": _of("authoring.timeouts", "timeout"),
    "macros sdk.execution_time.macros": _all_of("authoring.macros"),
    # Schedules
    "timetables.base": _of("authoring.timetables", "Timetable DagRunInfo DataInterval TimeRestriction"),
    "timetables.trigger sdk.definitions.timetables.trigger": _TRIGGER_TIMETABLES,
    "timetables.interval sdk.definitions.timetables.interval": _INTERVAL_TIMETABLES,
    "timetables.events sdk.definitions.timetables.events": _EVENTS_TIMETABLE,
    "timetables.simple sdk.definitions.timetables.simple": _SIMPLE_TIMETABLES,
    "timetables.assets timetables.datasets sdk.definitions.timetables.assets": _ASSET_TIMETABLES,
    "timetables._cron timetables._delta": _of("authoring.schedules", "CronMixin DeltaMixin"),
    "datasets datasets.metadata sdk.definitions.asset sdk.definitions.asset.metadata": _ASSETS,
    "sdk.definitions.asset.decorators": _of("operators.asset", "asset"),
    # Waiting
    "sensors.base sensors.base_sensor_operator sdk.bases.sensor": _SENSOR,
    "triggers.base": _all_of("authoring.trigger"),
    # Secrets and settings
    "models.variable sdk.definitions.variable": _VARIABLE,
    "models.connection sdk.definitions.connection": _CONNECTION,
    "hooks hooks.base hooks.base_hook sdk.bases.hook": _HOOK,
    "secrets secrets.base_secrets sdk.bases.secrets_backend": _SECRETS_BACKEND,
    "secrets.environment_variables": _of("authoring.secrets", "EnvironmentVariablesBackend"),
    "utils.log.secrets_masker sdk.log sdk.execution_time.secrets_masker": (
        _of("authoring.masking", "mask_secret should_hide_value_for_key")
    ),
    "configuration sdk.configuration": (
        _CONF
        | _of("authoring.exceptions", "AirflowConfigException")
        | _of("compat.values", "AIRFLOW_HOME")
        | _of("authoring.configuration", **{name: f"conf.{name}" for name in _CONF_METHODS})
    ),
    "settings": (
        _of("compat.values", "AIRFLOW_HOME DAGS_FOLDER PLUGINS_FOLDER TIMEZONE")
        | _CONF
        | _of("compat.orm", "Session engine", SASession="Session")
        | _of("compat.utilities", "pod_mutation_hook")
    ),
    "version": _of("compat.values", "version"),
    "plugins_manager sdk.plugins_manager": _of("authoring.plugins", "AirflowPlugin"),
    # Alerts
    "notifications.basenotifier sdk.bases.notifier": _NOTIFIER,
    "utils.email": _all_of("authoring.email"),
    # Airflow's database
    "api.common.trigger_dag api.common.experimental.trigger_dag": _of("compat.models", "trigger_dag"),
    "api.client.local_client": _of("compat.models", Client="LocalClient"),
    "utils.session utils.db": _of("compat.orm", "provide_session create_session NEW_SESSION"),
    "models.base models.dagcode models.errors models.log models.pool models.renderedtifields": _TABLES,
    "models.serialized_dag models.slamiss models.taskfail models.taskreschedule models.trigger": _TABLES,
    "jobs jobs.job jobs.base_job": _of("compat.orm", "Job", BaseJob="Job"),
    # What providers need
    "providers_manager": _of("authoring.providers", "ProvidersManager"),
    "sdk.lineage lineage.hook": _of("compat.telemetry", "get_hook_lineage_collector"),
    "stats sdk.observability.stats": _of("compat.telemetry", "Stats"),
    "security.utils": _of(
        "compat.kerberos", "get_components replace_hostname_pattern principal_from_username get_fqdn"
    ),
    "security.kerberos": _of("compat.kerberos", "get_kerberos_principal renew_from_kt"),
    "utils.hashlib_wrapper": _of("compat.utilities", "md5"),
    "utils.net": {"get_hostname": "socket:getfqdn"},
    "utils.platform": {"getuser": "getpass:getuser"},
    "utils.process_utils": _of("compat.utilities", "patch_environ"),
    "utils.yaml": {EVERYTHING: "yaml"},
    # Names that import and cannot be used
    "io.path": _of("compat.absent", "ObjectStoragePath"),
    "www": _of("compat.absent", "utils"),
    "api_fastapi.auth.managers.models.resource_details": _of("compat.absent", "AssetDetails AssetAliasDetails"),
    "models.asset": _of("compat.absent", "expand_alias_to_assets"),
    "www.utils api_fastapi.common.types": _of("compat.values", "UIAlert"),
    # Helpers
    "utils.dates": _all_of("authoring.dates"),
    "utils.timezone sdk.timezone": _all_of("authoring.timezone"),
    "utils.helpers": _all_of("authoring.helpers") | _CHAINS,
    "utils.module_loading sdk.module_loading": (
        _of("authoring.helpers", "import_string qualname") | _of("compat.utilities", "iter_namespace")
    ),
    "utils.strings": _of("authoring.helpers", "to_boolean"),
    "utils.file": {"TemporaryDirectory": "tempfile:TemporaryDirectory"},
    "utils.log.logging_mixin": _of("authoring.logs", "LoggingMixin"),
}

_PYTHON = (
    _of("operators.python", "PythonOperator BranchPythonOperator ShortCircuitOperator")
    | _of(
        "operators.virtualenv",
        "PythonVirtualenvOperator BranchPythonVirtualenvOperator ExternalPythonOperator BranchExternalPythonOperator",
    )
    | _of("operators.decorators", "task")
    | _of("operators.environments", "is_venv_installed")
    | _of("compat.scripts", _SERIALIZERS="SERIALIZERS")
    | _CONTEXT
)
_BASH = _of("operators.bash", "BashOperator")
_EMPTY = _of("operators.empty", "EmptyOperator", DummyOperator="EmptyOperator")
_BRANCH = _of("operators.branch", "BaseBranchOperator BranchMixIn")
_SUBDAG = _of("operators.subdag", "SubDagOperator")
_TRIGGER_DAG_RUN = _of("operators.trigger_dagrun", "TriggerDagRunOperator")
_LATEST_ONLY = _of("operators.latest_only", "LatestOnlyOperator")
_WEEKDAY = _of("authoring.weekday", "WeekDay")
_FILE_SENSOR = _of("operators.sensors.file", "FileSensor")
_PYTHON_SENSOR = _of("operators.sensors.python", "PythonSensor")
_BASH_SENSOR = _of("operators.sensors.bash", "BashSensor")
_MARKER = _of("operators.marker", "ExternalTaskMarker")
_EXTERNAL_TASK = _of("operators.sensors.external_task", "ExternalTaskSensor") | _MARKER
_TIME_SENSORS = _of(
    "operators.sensors.time",
    "TimeSensor TimeSensorAsync TimeDeltaSensor TimeDeltaSensorAsync DateTimeSensor DateTimeSensorAsync "
    "WaitSensor DayOfWeekSensor",
)
_FILE_HOOK = _of("operators.sensors.file", "FSHook")

# Airflow 3 has these under `airflow.providers.standard`, and Airflow 2 under `airflow`.
_STANDARD: dict[str, Names] = {
    "operators.python": _PYTHON,
    "operators.bash": _BASH,
    "operators.empty": _EMPTY,
    "operators.branch": _BRANCH,
    "operators.trigger_dagrun": _TRIGGER_DAG_RUN,
    "operators.latest_only": _LATEST_ONLY,
    "operators.weekday operators.datetime": (
        _of("operators.time_branch", "BranchDayOfWeekOperator BranchDateTimeOperator") | _WEEKDAY
    ),
    "sensors.filesystem": _FILE_SENSOR,
    "sensors.python": _PYTHON_SENSOR,
    "sensors.bash": _BASH_SENSOR,
    "sensors.external_task": _EXTERNAL_TASK,
    "sensors.time sensors.time_delta sensors.date_time sensors.weekday": _TIME_SENSORS,
    "triggers.temporal": _of("operators.triggers", "DateTimeTrigger TimeDeltaTrigger"),
    "triggers.file": _of("operators.triggers", "FileTrigger FileDeleteTrigger"),
    "triggers.external_task": _of("operators.triggers", "WorkflowTrigger DagStateTrigger"),
    "hooks.filesystem": _FILE_HOOK,
    "hooks.subprocess": _of("operators.programs", "SubprocessHook SubprocessResult"),
    "utils.weekday": _WEEKDAY,
    "utils.python_virtualenv": _of("compat.scripts", "write_python_script"),
}
_STANDARD_ONLY: dict[str, Names] = {
    "exceptions": _all_of("operators.external_runs") | _EXCEPTION,
    "utils.skipmixin": _SKIPPING,
    "operators.hitl": _of("compat.absent", "ApprovalOperator HITLOperator HITLBranchOperator HITLEntryOperator"),
}

_EMAIL = _of("operators.email", "EmailOperator")
_OLD_SENSORS = _SENSOR | _EXTERNAL_TASK | _TIME_SENSORS
_OLD_TRIGGER_DAG_RUN = _of("compat.retired.trigger_dagrun", "TriggerDagRunOperator DagRunOrder")

# Paths that Airflow 1.10 had, and that 2 kept for a while.
_OLD: dict[str, Names] = {
    "operators": (
        _PYTHON | _BASH | _EMPTY | _SUBDAG | _OLD_TRIGGER_DAG_RUN | _LATEST_ONLY | _OPERATOR | _EMAIL | _OLD_SENSORS
    ),
    "operators.python_operator": _PYTHON,
    "operators.bash_operator": _BASH,
    "operators.email operators.email_operator": _EMAIL,
    "operators.dummy operators.dummy_operator": _EMPTY,
    "operators.branch_operator": _BRANCH,
    "operators.subdag operators.subdag_operator": _SUBDAG,
    "operators.dagrun_operator": _OLD_TRIGGER_DAG_RUN,
    "operators.latest_only_operator": _LATEST_ONLY,
    "sensors operators.sensors": _OLD_SENSORS,
    "sensors.external_task_sensor": _EXTERNAL_TASK,
    "sensors.time_sensor sensors.time_delta_sensor sensors.date_time_sensor": _TIME_SENSORS,
    "contrib.sensors.weekday_sensor": _TIME_SENSORS,
    "contrib.sensors.file_sensor": _FILE_SENSOR,
    "contrib.sensors.python_sensor": _PYTHON_SENSOR,
    "contrib.sensors.bash_sensor": _BASH_SENSOR,
    "contrib.hooks.fs_hook": _FILE_HOOK,
    "contrib.utils.weekday": _WEEKDAY,
}

# What to do instead, for names that are left out on purpose. The key is any part of the name.
REMEDIES = {
    "AssetWatcher": "Wait for the event with a deferrable sensor that has the asset as its outlet.",
    "ObjectStoragePath": "Use the provider's hook, such as S3Hook, or fsspec.",
    **dict.fromkeys(
        ("ApprovalOperator", "HITLOperator", "HITLBranchOperator", "HITLEntryOperator"),
        "Wait for a person's answer with a sensor, on a Variable for example.",
    ),
    "traces": "Backbeat exports no traces; use OpenTelemetry's own tracer in the task.",
    "listeners": "Use task and DAG callbacks.",
    "www": "Backbeat's web pages take no plugins; remove the import.",
}


def _under(package: str, *tables: dict[str, Names]) -> dict[str, Names]:
    return {f"{package}.{path}": names for table in tables for paths, names in table.items() for path in paths.split()}


MODULES: dict[str, Names] = {
    "airflow": (
        _DAG
        | _EXCEPTION
        | _of("authoring.assets", "Asset Dataset")
        | _of("authoring.xcom_arg", "XComArg")
        | _of("compat.values", __version__="version")
    ),
    **_under("airflow", _CORE, _STANDARD, _OLD),
    **_under("airflow.providers.standard", _STANDARD, _STANDARD_ONLY),
}
