"""What the sandbox keeps out. Each thing that is tried against it is shown to work without it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import psutil
import pytest

from labkit import paths
from labkit.errors import LabkitError
from labkit.grading.sandbox import mounts, processes
from labkit.grading.sandbox.messages import Ending

MB = 2**20
FOREVER = "import time; time.sleep(600)"
TRY = """
import json, sys
def works(argument):
    try:
        {attempt}
    except OSError:
        return False
    return True
print(json.dumps([argument for argument in sys.argv[1:] if works(argument)]))
"""
READ = "open(argument, 'rb').read(1)"


@pytest.fixture(autouse=True)
def needs_a_sandbox():
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def python(scratch, code, *arguments, memory=3000 * MB, **options):
    """What it printed, and how it ended."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    with processes.run(command, scratch, memory, **options) as running:
        said = running.process.stdout.read().decode()
    return said, running


def working(scratch, attempt, arguments, **options):
    said, running = python(scratch, TRY.format(attempt=attempt), *arguments, **options)
    assert said, running.stderr_tail
    return json.loads(said)


def planted(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("# private")
    return list(map(str, files))


def with_argument(word):
    return [p for p in psutil.process_iter(["cmdline"]) if str(word) in (p.info["cmdline"] or ())]


def test_the_instructors_files_and_the_solutions_cannot_be_read(tmp_path, scratch, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    private = planted(tmp_path / "diary", tmp_path / ".labkit-secrets/hw", tmp_path / "class/bo.py")
    (scratch / "link").symlink_to(private[0])
    private += ["link", "../diary", __file__, str(paths.NOTEBOOKS / "scripts/word_count.py")]
    private.append(str(paths.NOTEBOOKS / "01_word_count.checks.py"))
    public = [*planted(scratch / "input"), paths.sample("lighthouse.txt"), paths.__file__]
    assert working(scratch, READ, private + public, isolated=False) == private + public
    assert working(scratch, READ, private + public) == public


def test_a_hidden_file_or_folder_is_covered_even_among_labkits_code(scratch):
    hidden = [mounts.PACKAGE / "jobs", mounts.PACKAGE / "generate.py"]
    files = [str(hidden[0] / "words.py"), str(hidden[1])]
    assert working(scratch, READ, files) == files
    assert working(scratch, READ, files, hidden=hidden) == []


def test_an_installed_labkit_whose_environment_is_the_home_shows_only_code(tmp_path, scratch):
    home = tmp_path / "home"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "others.pth").write_text(sysconfig.get_path("purelib"))
    copy = shutil.copytree(mounts.PACKAGE, packages / "labkit")
    public = planted(copy / "_bundled/data/samples/text", copy / "extra.py")
    private = planted(home / "diary", copy / "_bundled/notebooks/00_start.ipynb")
    private += planted(copy / "_bundled/notebooks/00_start.checks.py")
    private += [str(home / "lib64" / Path(file).relative_to(home / "lib")) for file in private[1:]]
    grader = (
        "import pathlib, sys; from labkit.grading.sandbox import processes\n"
        "command = [sys.executable, '-c', *sys.argv[1:]]\n"
        "with processes.run(command, pathlib.Path.cwd(), 2**30) as r:\n"
        "    print(r.process.stdout.read().decode() or r.stderr_tail)"
    )
    command = [home / "bin/python", "-c", grader, TRY.format(attempt=READ), *private, *public]
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "LABKIT_ARCHIVE": "off"}
    assert json.loads(subprocess.check_output(command, cwd=scratch, env=env)) == public


def test_only_the_scratch_folder_keeps_what_is_written(tmp_path, scratch, monkeypatch):
    library = tmp_path / "library"
    [shown] = planted(library / "module.py")
    monkeypatch.setattr(
        mounts, "_site_folders", lambda real=mounts._site_folders: [*real(), library]
    )
    assert working(scratch, READ, [shown]) == [shown]
    write = "open(argument, 'a').write('changed')"
    assert working(scratch, write, [shown, library / "new", "mine"]) == ["mine"]
    working(scratch, write, [tmp_path / "beside"])  # which may land in the sandbox's own /tmp
    assert (scratch / "mine").exists() and not (tmp_path / "beside").exists()
    assert Path(shown).read_text() == "# private"
    assert working(scratch, write, [shown], isolated=False) == [shown]


def test_no_other_mount_is_writable_and_no_privilege_is_held(scratch):
    said, _ = python(scratch, "print(open('/proc/self/mounts').read())")
    table = [line.split() for line in said.strip().split("\n")]
    writable = {at for _, at, _, options, *_ in table if options.startswith("rw")}
    devices = {
        f"/dev/{name}" for name in ["null", "zero", "full", "random", "urandom", "tty", "pts"]
    }
    assert writable - devices == {str(scratch), "/tmp", "/dev/shm"}
    said, _ = python(scratch, "print(open('/proc/self/status').read())")
    assert "CapEff:\t0000000000000000" in said and "NoNewPrivs:\t1" in said


def test_one_run_leaves_nothing_in_tmp_for_the_next(scratch):
    assert working(scratch, "open(argument, 'x')", ["/tmp/note", "/tmp/note"]) == ["/tmp/note"]
    assert working(scratch, READ, ["/tmp/note"]) == []


def test_listeners_outside_cannot_be_reached(scratch):
    connect = (
        "import socket; family, address = eval(argument); socket.socket(family).connect(address)"
    )
    with (
        processes.folder() as short,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(short / "socket"), family=socket.AF_UNIX) as named,
        socket.create_server(f"\0{short}", family=socket.AF_UNIX) as abstract,
    ):
        listeners = [repr((int(s.family), s.getsockname())) for s in (tcp, named, abstract)]
        assert working(scratch, connect, listeners) == []
        assert working(scratch, connect, listeners, isolated=False) == listeners
    said, _ = python(
        scratch, "import psutil; print(*[n for n, i in psutil.net_if_stats().items() if i.isup])"
    )
    assert said == "lo\n"


def test_processes_outside_cannot_be_signalled(scratch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        signal, pid = "import os; os.kill(int(argument), 0)", [str(bystander.pid)]
        assert working(scratch, signal, pid) == []
        assert working(scratch, signal, pid, isolated=False) == pid


@pytest.mark.parametrize("isolated", [True, False])
def test_the_environment_is_clean(scratch, monkeypatch, isolated):
    monkeypatch.setenv("COURSE_TOKEN", "private")
    said, _ = python(scratch, "import os; print(os.environ)", isolated=isolated)
    assert "JAVA_HOME" in said and "COURSE_TOKEN" not in said


@pytest.mark.parametrize(
    ("limit", "flood"),
    [
        ("memory", "held = b'x' * 300 * 2**20"),
        ("memory", "os.fork(); os.fork(); held = b'x' * 70 * 2**20"),
        ("processes", "[subprocess.Popen(['sleep', '600']) for _ in range(30)]"),
        ("disk", "open('file', 'wb').write(os.urandom(9 * 2**20))"),
        ("disk", "open(tempfile.mkstemp()[0], 'wb').write(os.urandom(9 * 2**20))"),
        ("disk", "held = tempfile.TemporaryFile(); held.write(os.urandom(9 * 2**20))"),
        ("disk", "[open(str(n), 'w') for n in range(600)]"),
    ],
)
@pytest.mark.parametrize("isolated", [True, False])
def test_a_flood_is_ended_and_named(scratch, monkeypatch, limit, flood, isolated):
    monkeypatch.setattr(processes, "DISK", 8 * MB)
    monkeypatch.setattr(processes, "PROCESSES", 20)
    code = f"import os, subprocess, tempfile, time; {flood}; time.sleep(60)"
    _, running = python(scratch, code, memory=200 * MB, isolated=isolated)
    assert running.exceeded.ending is Ending[limit.upper()]


def test_memory_that_forked_workers_share_counts_once(scratch):
    code = "import os, time; held = b'x' * 90 * 2**20; os.fork(); os.fork(); time.sleep(1)"
    assert python(scratch, code, memory=200 * MB)[1].exceeded is None


def test_a_flood_of_errors_neither_blocks_nor_is_kept(scratch):
    said, running = python(scratch, "import sys; sys.stderr.write('x' * 10**7 + 'end'); print(1)")
    assert said == "1\n" and running.stderr_tail.endswith("xend")
    assert len(running.stderr_tail) < 10**4


@pytest.mark.parametrize("isolated", [True, False])
def test_nothing_outlives_a_run(scratch, isolated):
    code = (
        f"import subprocess, sys; child = [sys.executable, '-c', {FOREVER!r}, sys.argv[1]]\n"
        f"subprocess.Popen(child, start_new_session=True); print(flush=True); {FOREVER}"
    )
    with processes.run(
        [sys.executable, "-c", code, str(scratch)], scratch, 2**30, isolated=isolated
    ) as r:
        r.process.stdout.readline()
        assert len(with_argument(scratch)) >= 2
    assert with_argument(scratch) == []


def test_nothing_outlives_a_grader_that_is_killed(tmp_path, scratch):
    grader = (
        "import pathlib, sys; from labkit.grading.sandbox import processes\n"
        f"command = [sys.executable, '-c', 'print(flush=True); {FOREVER}', sys.argv[1]]\n"
        "with processes.run(command, pathlib.Path(sys.argv[1]), 2**30) as running:\n"
        f"    running.process.stdout.readline(); print(flush=True); {FOREVER}"
    )
    command, env = [sys.executable, "-c", grader, scratch], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        process.stdout.readline()
        started = with_argument(scratch)
        process.kill()
    deadline = time.monotonic() + 60
    while with_argument(scratch) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(started) > 1 and with_argument(scratch) == []


def test_a_folder_is_removed_however_it_was_left(tmp_path):
    [outside] = planted(tmp_path / "outside/file")
    code = (
        "import os, sys; os.symlink(sys.argv[1], 'link')\n"
        "for _ in range(1500): os.mkdir('d'); os.chdir('d')\n"
        "os.chmod('..', 0)"
    )
    with processes.folder() as folder:
        python(folder, code, tmp_path / "outside")
        assert (folder / "d/d").exists()
    assert not folder.exists() and Path(outside).exists()


@pytest.mark.slow
def test_spark_runs_inside_with_its_archive_of_classes(scratch):
    code = (
        "import labkit; from labkit.spark import archive, installation\n"
        "assert archive.load(installation.find_installation())\n"
        "print(labkit.context().parallelize(range(5), 2).map(lambda n: n * n).sum())"
    )
    said, running = python(scratch, code)
    assert said == "30\n", running.stderr_tail


@pytest.mark.parametrize(
    ("platform", "script", "says"),
    [
        ("darwin", "", "needs Linux"),
        ("linux", "", "apt install bubblewrap"),
        ("linux", "#!/bin/sh\necho No permissions >&2; exit 1", "It says:\n    No permissions"),
    ],
)
def test_with_no_sandbox_it_says_what_to_do(tmp_path, monkeypatch, platform, script, says):
    (tmp_path / "bwrap").write_text(script)
    (tmp_path / "bwrap").chmod(0o755 if script else 0o644)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(mounts, "bubblewrap", mounts.bubblewrap.__wrapped__)
    with pytest.raises(LabkitError, match=f"(?s){says}.*--no-sandbox"):
        processes.require()


def test_a_class_kept_where_students_could_read_it_is_refused(tmp_path):
    processes.require(tmp_path / "class")
    with pytest.raises(LabkitError, match="Students' code can read"):
        processes.require(mounts.PACKAGE / "class")
