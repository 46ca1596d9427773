from tests.isolation import isolated_run  # noqa: F401
