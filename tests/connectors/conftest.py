import os
from contextlib import ExitStack
from functools import cache

import pytest

from tests.support.servers import Unavailable


@pytest.fixture
def against(project, source):
    """Configures a check of a side against a table with these rows."""

    def configure(side, rows, **keys):
        source.create("orders", {"id": "int", "day": "date", "status": "text"}, rows)
        check = {"name": "orders", "source": {"table": "orders"}, "target": side}
        project.configure(source, source, check | {"date_column": "day"} | keys)

    return configure


@pytest.fixture(scope="session")
def new_cloud_bucket(slow):
    """Makes a bucket in the emulator of "gcs" or "azure", which starts when it is first needed."""
    # Only these tests need the clouds' libraries, which a guest engine's environment lacks.
    from tests.support.clouds import SEALED, Azurite, Gcs

    with pytest.MonkeyPatch.context() as patch, ExitStack() as running:
        for name in [name for name in os.environ if name.startswith(("AZURE_", "GOOGLE_", "GCE_"))]:
            patch.delenv(name)
        for name, value in SEALED.items():
            patch.setenv(name, value)

        @cache
        def server(cloud):
            try:
                return running.enter_context({"gcs": Gcs, "azure": Azurite}[cloud]())
            except Unavailable as remedy:
                pytest.skip(f"No emulator of {cloud}: {remedy}.")

        yield lambda cloud: server(cloud).new_bucket()
