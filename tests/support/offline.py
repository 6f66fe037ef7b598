"""Settings that keep cloud clients on loopback, with dummy credentials and no telemetry."""

import os

NOWHERE = "http://127.0.0.1:9"


def stay_offline():
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy-key",
        AWS_SECRET_ACCESS_KEY="dummy-secret",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=NOWHERE,
        STORAGE_EMULATOR_HOST=NOWHERE,
        NO_GCE_CHECK="true",
        DO_NOT_TRACK="1",
        DAFT_ANALYTICS_ENABLED="0",
        SCARF_NO_ANALYTICS="true",
    )
