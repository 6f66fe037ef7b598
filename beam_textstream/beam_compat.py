"""Everything that differs between the supported versions of Beam.

Beam is imported only inside the functions, as importing it calls one of them.
"""

from typing import Any

from beam_textstream import records


def register_row(row_type: type) -> None:
    """What `coders.registry.register_row` does, in the versions that have it."""
    from apache_beam import coders
    from apache_beam.typehints import schemas

    coders.registry.register_coder(row_type, coders.RowCoder)
    schemas.typing_to_runner_api(row_type)


def register_records(_beam: object) -> None:
    register_row(records.LineRow)
    register_row(records.BytesLineRow)
    if restores_row_classes():  # Else these are better pickled, so that they stay what they are.
        for each in (records.Line, records.BytesLine, records.ReadFailure):
            register_row(each)


def restores_row_classes() -> bool:
    """Older versions decode a row into a class of their own making, with only the same fields."""
    from apache_beam import coders

    return coders.registry.get_coder(records.LineRow).to_type_hint() is records.LineRow


def s3_client_arguments(options: Any) -> dict[str, Any]:
    """Returns the arguments that Beam's own S3 file system gives to boto3."""
    from apache_beam.options.pipeline_options import S3Options

    s3 = options.view_as(S3Options)
    try:
        from apache_beam.io.aws.clients.client_options import get_client_kwargs
    except ImportError:  # Older versions have no --aws_* options.
        arguments = {
            "aws_access_key_id": s3.s3_access_key_id,
            "aws_secret_access_key": s3.s3_secret_access_key,
            "aws_session_token": s3.s3_session_token,
            "region_name": s3.s3_region_name,
            "endpoint_url": s3.s3_endpoint_url,
            "use_ssl": not s3.s3_disable_ssl,
            "verify": s3.s3_verify,
        }
    else:
        arguments = get_client_kwargs(options, S3Options)
    return {**arguments, "api_version": s3.s3_api_version}
