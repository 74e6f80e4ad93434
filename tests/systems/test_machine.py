"""The whole machine, which is recorded only here, where it is the test's own; and a cgroup."""

import pytest

CALLS = 300
SAMPLES = "samples --event cpu-clock -F 250"

# As systemd does. Linux gives cgroups no perf events until some controller is enabled.
MOUNT = """grep -q cgroup2 /proc/mounts || mount -t cgroup2 cgroup2 /sys/fs/cgroup
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control"""


def record_two(sonde, arguments, between=""):
    """One is there before the recording, and one starts during it. Returns each process's rows."""
    member = sonde.build("member.c", "gcc")
    sonde.shell(f"""cp {member} before; cp {member} during
        rm -f orders answers; mkfifo orders answers
        ./before {CALLS} 400 <orders >answers &
        exec 3>orders 4<answers; read line <&4; {between or ':'}
        sonde record {arguments} -- sh -c \\
            'echo >&3; read line <&4; sleep 1; echo | ./during {CALLS} 400'
        exec 3>&-; wait""")
    groups = sonde.report("--by", "process")["groups"]
    return {group["name"]: {row["name"]: row for row in group["functions"]} for group in groups}


@pytest.mark.parametrize("event", ["cpu-clock", "auto"])
def test_samples_of_the_machine(sonde, event):
    processes = record_two(sonde, f"samples --event {event} -F 250 --all")
    assert "spin" in processes["before"] and "spin" in processes["during"]
    assert "do_idle" not in sonde.rows()
    assert "the whole machine" in sonde("info").stdout


@pytest.mark.parametrize("options", ["", "--events"], ids=["totals", "events"])
def test_system_calls_of_the_machine(sonde, options):
    processes = record_two(sonde, f"syscalls {options} -a")
    assert [processes[name]["getsid"]["calls"] for name in ("before", "during")] == [CALLS] * 2
    assert "bpf" not in sonde.rows() and "ppoll" not in processes.get("sonde", {})


def test_a_pid_namespace_is_a_machine_of_its_own(sonde):
    member = sonde.build("member.c", "gcc")
    sonde.shell(f"""cp {member} outside; yes | ./outside 10 10 >/dev/null &
        for source in "{SAMPLES}" syscalls; do
            unshare -pf --mount-proc sonde record $source -a -o ${{source%% *}}.sonde -- \\
                sh -c 'echo | {member} {CALLS} 400'
        done; kill $!""")
    assert sonde.rows("syscalls.sonde")["getsid"]["calls"] == CALLS
    names = {group["name"] for group in sonde.report("samples.sonde", "--by", "process")["groups"]}
    assert "spin" in sonde.rows("samples.sonde") and "outside" not in names


@pytest.mark.parametrize("source, function", [(SAMPLES, "spin"), ("syscalls", "getsid")],
                         ids=["samples", "syscalls"])
def test_a_cgroup(sonde, source, function):
    sonde.shell(f"{MOUNT}; mkdir -p /sys/fs/cgroup/box/below")
    processes = record_two(sonde, f"{source} --cgroup /box",
                           "echo $! >/sys/fs/cgroup/box/below/cgroup.procs")
    assert list(processes) == ["before"] and function in processes["before"]


def test_a_user_is_told_what_it_takes(sonde, user, paranoid):
    sonde.shell(MOUNT)
    paranoid(2)
    for source in (["samples"], []):
        for target in (["-a"], ["--cgroup", "/"]):
            assert "CAP_PERFMON" in user("record", *source, *target, "true", status=125).stderr
    assert "CAP_BPF" in user("record", "syscalls", "-a", "true", status=125).stderr


def test_the_machine_goes_with_no_other_target(sonde):
    assert "do not go together" in sonde("record", "samples", "-a", "-p", 1, status=2).stderr
    assert "is for samples and syscalls" in sonde("record", "calls", "--all", status=2).stderr


def test_waits_of_the_machine_and_of_a_cgroup(sonde):
    """With no source. The first process is blocked until it is told to work."""
    sonde.shell(f"{MOUNT}; mkdir -p /sys/fs/cgroup/box/below")
    for target in ("--all", "--cgroup /box"):
        processes = record_two(sonde, f"-F 250 {target}",
                               "echo $! >/sys/fs/cgroup/box/below/cgroup.procs")
        waiters = {wait["thread"] for wait in sonde.json("waits", "--all")["waits"]}
        assert "spin" in processes["before"] and "before" in waiters
        assert ("sleep" in waiters) == (target == "--all")
        assert not any(name.startswith("swapper") for name in waiters)


def test_with_no_source_debians_users_still_have_probes(user):
    result = user("record", "--", user.build("busy.c", "sonde", "cc", "gcc"), 20)
    assert user.calls()["ask"] == 80
    assert "perf_event_paranoid" in result.stderr and "Top functions" in result.stderr
    assert "`sonde cc`" in user("record", "--", "true", status=125).stderr


def test_periods_of_the_machine_until_it_is_told_to_stop(sonde):
    """As the manual's systemd unit runs it: with no command, until SIGTERM."""
    member = sonde.build("member.c", "gcc")
    sonde.shell(f"""sonde record {SAMPLES} --all --every 500ms -o machine.sonde &
        until ls *Z.sonde; do sleep 0.2; done
        echo | {member} {CALLS} 400
        finished=$(ls *Z.sonde | wc -l)
        until [ $(ls *Z.sonde | wc -l) -gt $finished ]; do sleep 0.2; done
        kill $!; wait $!""")
    files = sonde.shell("ls machine.*").stdout.split()
    assert len(files) >= 3 and all(name.endswith("Z.sonde") for name in files)
    assert "spin" in sonde.rows(*files)
