"""What Beam's own file systems take from the pipeline options, in a launcher or on a worker."""

from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider

from beam_textstream import beam_compat


def s3_client_arguments() -> dict[str, Any]:
    return beam_compat.s3_client_arguments(_current())


def gcs_project() -> str | None:
    project: str | None = _current().view_as(GoogleCloudOptions).project
    return project


def gcs_client(use_credentials: bool) -> Any:
    from apache_beam.io.gcp import gcsio

    return gcsio.create_storage_client(_current(), use_credentials)


def _current() -> PipelineOptions:
    # Beam has a setter for these and no getter.
    options = FileSystems._pipeline_options or RuntimeValueProvider.runtime_options or {}
    return options if isinstance(options, PipelineOptions) else PipelineOptions([], **options)
