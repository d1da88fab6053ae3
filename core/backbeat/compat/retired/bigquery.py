"""BigQuery operators whose many keywords have given way to one resource of Google's API.

Each builds that resource when it runs, once its templates are rendered, and hands it to today's operator.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.providers.google.cloud.operators.bigquery import BigQueryCreateTableOperator, BigQueryInsertJobOperator
from airflow.providers.google.common.hooks.base_google import GoogleBaseHook

from backbeat.authoring.calling import as_list
from backbeat.authoring.context import Context
from backbeat.errors import InvalidInputError

Resource = dict[str, Any]


class BigQueryExecuteQueryOperator(BigQueryInsertJobOperator):
    template_fields = ("sql", "destination_dataset_table", "labels", "query_params", "impersonation_chain")
    template_ext = (".sql",)
    job_id: str | None

    def __init__(
        self,
        *,
        sql: str | list[str],
        destination_dataset_table: str | None = None,
        write_disposition: str = "WRITE_EMPTY",
        create_disposition: str = "CREATE_IF_NEEDED",
        allow_large_results: bool = False,
        flatten_results: bool | None = None,
        udf_config: list[Resource] | None = None,
        use_legacy_sql: bool = True,
        maximum_billing_tier: int | None = None,
        maximum_bytes_billed: float | None = None,
        schema_update_options: Sequence[str] | None = None,
        query_params: list[Resource] | None = None,
        labels: Mapping[str, str] | None = None,
        priority: str = "INTERACTIVE",
        time_partitioning: Resource | None = None,
        range_partitioning: Resource | None = None,
        cluster_fields: list[str] | None = None,
        encryption_configuration: Resource | None = None,
        api_resource_configs: Resource | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(configuration={}, deferrable=False, **kwargs)
        self.sql = sql
        self.destination_dataset_table = destination_dataset_table
        self.labels = labels
        self.query_params = query_params
        self._overrides = api_resource_configs or {}
        self._query = _given(
            useLegacySql=use_legacy_sql,
            priority=priority,
            userDefinedFunctionResources=udf_config,
            maximumBillingTier=maximum_billing_tier,
            maximumBytesBilled=maximum_bytes_billed,
            schemaUpdateOptions=list(schema_update_options) if schema_update_options else None,
            timePartitioning=_partitioning(time_partitioning),
            rangePartitioning=range_partitioning,
            clustering=_fields(cluster_fields),
            destinationEncryptionConfiguration=encryption_configuration,
        )
        self._writing = _given(
            writeDisposition=write_disposition,
            createDisposition=create_disposition,
            allowLargeResults=allow_large_results,
            flattenResults=flatten_results,
        )

    def execute(self, context: Context) -> str | list[str]:
        """The job's id. A list of statements is a job each."""
        job_ids, named_job = [], self.job_id
        for sql in as_list(self.sql):
            self.configuration, self.job_id = self._configuration(sql), named_job
            job_ids.append(super().execute(context))
        return job_ids[0] if isinstance(self.sql, str) else job_ids

    def _configuration(self, sql: str) -> Resource:
        query = self._query | _given(query=sql, queryParameters=self.query_params)
        if self.destination_dataset_table:
            table = _table_reference(self.destination_dataset_table)
            table["projectId"] = table.get("projectId") or self.project_id or self._default_project()
            query |= self._writing | {"destinationTable": table}
        return _given(labels=self.labels) | self._overrides | {"query": query | self._overrides.get("query", {})}

    def _default_project(self) -> Any:
        return GoogleBaseHook(gcp_conn_id=self.gcp_conn_id, impersonation_chain=self.impersonation_chain).project_id


class BigQueryCreateEmptyTableOperator(BigQueryCreateTableOperator):
    def __init__(
        self,
        *,
        table_resource: Resource | None = None,
        schema_fields: list[Resource] | None = None,
        time_partitioning: Resource | None = None,
        cluster_fields: list[str] | None = None,
        labels: Mapping[str, str] | None = None,
        view: Resource | None = None,
        materialized_view: Resource | None = None,
        encryption_configuration: Resource | None = None,
        exists_ok: bool | None = None,
        if_exists: str = "log",
        **kwargs: Any,
    ) -> None:
        resource = table_resource or _given(
            schema=_fields(schema_fields),
            timePartitioning=_partitioning(time_partitioning),
            clustering=_fields(cluster_fields),
            labels=labels,
            view=view,
            materializedView=materialized_view,
            encryptionConfiguration=encryption_configuration,
        )
        super().__init__(table_resource=resource, if_exists="ignore" if exists_ok else if_exists, **kwargs)


class BigQueryCreateExternalTableOperator(BigQueryCreateTableOperator):
    template_fields = (
        "bucket",
        "source_objects",
        "destination_project_dataset_table",
        "schema_object",
        *BigQueryCreateTableOperator.template_fields,
    )

    def __init__(
        self,
        *,
        table_resource: Resource | None = None,
        bucket: str | None = None,
        source_objects: Sequence[str] = (),
        destination_project_dataset_table: str | None = None,
        schema_fields: list[Resource] | None = None,
        schema_object: str | None = None,
        gcs_schema_bucket: str | None = None,
        source_format: str = "CSV",
        autodetect: bool = False,
        compression: str = "NONE",
        max_bad_records: int = 0,
        skip_leading_rows: int | None = None,
        field_delimiter: str | None = None,
        quote_character: str | None = None,
        allow_quoted_newlines: bool | None = None,
        allow_jagged_rows: bool | None = None,
        labels: Mapping[str, str] | None = None,
        encryption_configuration: Resource | None = None,
        **kwargs: Any,
    ) -> None:
        if not (table_resource or (bucket and source_objects and destination_project_dataset_table)):
            raise InvalidInputError(
                "Give table_resource, or bucket, source_objects and destination_project_dataset_table."
            )
        csv = _given(
            skipLeadingRows=skip_leading_rows,
            fieldDelimiter=field_delimiter,
            quote=quote_character,
            allowQuotedNewlines=allow_quoted_newlines,
            allowJaggedRows=allow_jagged_rows,
        )
        source = _given(
            sourceFormat=source_format,
            autodetect=autodetect,
            compression=compression,
            maxBadRecords=max_bad_records,
            csvOptions=csv if source_format.upper() == "CSV" else None,
        )
        resource = table_resource or _given(
            externalDataConfiguration=source,
            schema=_fields(schema_fields),
            labels=labels,
            encryptionConfiguration=encryption_configuration,
        )
        super().__init__(dataset_id="", table_id="", table_resource=resource, if_exists="ignore", **kwargs)
        self.bucket = bucket
        self.source_objects = source_objects
        self.destination_project_dataset_table = destination_project_dataset_table
        self.schema_object = schema_object
        self._schema_bucket = gcs_schema_bucket

    def execute(self, context: Context) -> None:
        name = self.destination_project_dataset_table
        table = self.table_resource.get("tableReference") or _table_reference(name or "")
        self.dataset_id, self.table_id = table["datasetId"], table["tableId"]
        if "projectId" in table:
            self.project_id = table["projectId"]
        uris = [f"gs://{self.bucket}/{path}" for path in self.source_objects]
        self.table_resource["externalDataConfiguration"].setdefault("sourceUris", uris)
        if self.schema_object:
            self.gcs_schema_object = f"gs://{self._schema_bucket or self.bucket}/{self.schema_object}"
        super().execute(context)


def _given(**fields: Any) -> Resource:
    return {name: value for name, value in fields.items() if value is not None}


def _fields(fields: Sequence[object] | None) -> Resource | None:
    return {"fields": fields} if fields else None


def _partitioning(settings: Resource | None) -> Resource | None:
    return {"type": "DAY", **settings} if settings else None


def _table_reference(name: str) -> Resource:
    if not (parts := re.fullmatch(r"(?:(.+)[.:])?([^.:]+)\.([^.:]+)", name)):
        raise InvalidInputError(f"{name!r} is not a table's name: [PROJECT.]DATASET.TABLE.")
    return _given(projectId=parts[1], datasetId=parts[2], tableId=parts[3])
