import pytest
from harness import need, need_root, run


@pytest.fixture(params=["root", "user"])
def anyone(request, sonde):
    """Runs sonde as root, and then as root without the right to load BPF programs."""
    need_root("load BPF programs")
    need("setpriv")
    is_root = request.param == "root"
    dropped = [] if is_root else ["setpriv", "--bounding-set=-bpf,-sys_admin,-perfmon"]

    def call(*arguments, **options):
        return run(*dropped, sonde.path, *arguments, **options)

    call.is_root = is_root
    return call
