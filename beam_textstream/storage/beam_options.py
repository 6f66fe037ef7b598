"""The pipeline options that Beam's own file systems see, in a launcher or on a worker."""

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider


def current_pipeline_options() -> PipelineOptions:
    # Beam has a setter for these and no getter.
    options = FileSystems._pipeline_options or RuntimeValueProvider.runtime_options or {}
    return options if isinstance(options, PipelineOptions) else PipelineOptions([], **options)
