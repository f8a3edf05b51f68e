"""The .deb files, the tarball and `cmake --install`."""

import json
import re
import subprocess

import pytest

from lab.jobs import NAMED
from lab.roots import FreshRoot, shipped
from lab.system import BUILD, ROOT, WHYSTALL, run

VERSION = run(WHYSTALL, "--version").split()[1]


def expect_diagnosis(lab, root, program):
    assert not list(root.path.glob("usr/bin/*cc"))
    disk = lab.disk()
    disk.slow_down(read_ms=12)
    job = lab.job(data=disk.data, name_hex=NAMED)
    report = json.loads(root.run(program, "diagnose", "--json", "--duration=2"))
    lab.expect(job, "endpoint_saturation/slow_device", report, subject=disk.name)


def test_the_packages_install_diagnose_and_leave_nothing(lab):
    root = FreshRoot(lab)
    root.install(
        *(root.copy_in(shipped(f"{name}_*.deb")) for name in ["whystall", "whystall-gnmi"])
    )
    expect_diagnosis(lab, root, "whystall")
    root.run("whystall", "agent", "--config.file=/etc/whystall/whystall.yml", "--config.check")
    assert VERSION in root.run("whystall-gnmi", "--version")
    root.run("dpkg", "--purge", "whystall", "whystall-gnmi")
    assert root.run("find", "/etc", "/usr", "/lib/", "/var/lib", "-name", "*whystall*") == ""


@pytest.mark.aside
def test_the_units_run_and_reload_under_systemd(lab):
    root = FreshRoot(lab)
    root.install("systemd", "kmod", *map(root.copy_in, (BUILD / "dist").glob("*.deb")))
    root.run("dpkg", "--purge", "whystall", "whystall-gnmi")  # the guest installs these itself
    variables = lab.environment({"VM_SYSTEMD": root.path, "VM_TIMEOUT": 900})
    command = ["tests/vm/vm-run", "6.1", "tests/vm/systemd.sh"]
    assert subprocess.run(command, cwd=ROOT, env=variables).returncode == 0


@pytest.mark.aside
def test_lintian_finds_no_error():
    run("lintian", "--fail-on=error", *(BUILD / "dist").glob("*.deb"))


def test_the_tarball_works_wherever_it_is_put(lab):
    root = FreshRoot(lab)
    place = root.path / "opt/any place"
    place.mkdir()
    run("tar", "-C", place, "--strip-components=1", "-xf", shipped("whystall-*.tar.gz"))
    expect_diagnosis(lab, root, "/opt/any place/bin/whystall")
    # These are the versions that RHEL 9 has.
    needs = (place / "share/doc/whystall/REQUIREMENTS").read_text()
    assert "glibc 2.34," in needs and "GLIBCXX_3.4.29," in needs


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.mark.parametrize("program", ["whystall", "whystall-gnmi"])
def test_the_manual_has_every_command_and_flag(installed, program):
    def help_of(*command):
        return run(installed / "bin" / program, *command, "--help")

    commands = re.findall(r"^  (\w+)  ", help_of().partition("Subcommands:")[2], re.M)
    assert ("diagnose" in commands) == (program == "whystall")
    flags = re.findall(r"--[\w.-]*\w", help_of() + "".join(map(help_of, commands)))
    page = installed / f"share/man/man1/{program}.1"
    shown = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
    assert shown.stderr == "" and "--config.file" in flags
    assert [word for word in commands + flags if word not in shown.stdout] == []


def completed_by_bash(share, line):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMP_LINE=$*
        $(complete -p "$1" | grep -oP -- '-F \\K\\S+') "$1" "${@: -1}" "${@: -2:1}"
        printf '%s\\n' "${COMPREPLY[@]}" """
    words = line.split()
    return run("bash", "-c", script, share / "bash-completion/completions" / words[0], *words)


def completed_by_fish(share, line):
    file = share / f"fish/vendor_completions.d/{line.split()[0]}.fish"
    return run("fish", "--no-config", "-c", f"source {file}; complete -C '{line}'")


def completed_by_zsh(share, line):
    """It completes only on a terminal."""
    script = """zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "fpath+=($0); autoload compinit; compinit -uD; bindkey '^B' beginning-of-line"
        zpty -w shell $1$'\\t\\C-b''print -r THE""WORDS '
        zpty -r shell seen '*THEWORDS*'$'\\n'; print -r -- ${${=${seen##*THEWORDS}}[-1]}"""
    return run("zsh", "-fc", script, share / "zsh/site-functions", line, timeout=60)


@pytest.mark.parametrize("complete", [completed_by_bash, completed_by_fish, completed_by_zsh])
def test_shells_complete_commands_and_flags(installed, complete):
    for line, word in [
        ("whystall diag", "diagnose"),
        ("whystall diagnose --thr", "--threshold"),
        ("whystall-gnmi --web.l", "--web.listen-address"),
    ]:
        assert re.findall(r"^[^\s=]+", complete(installed / "share", line), re.M) == [word]


def test_every_manifest_names_this_version():
    files = [*ROOT.glob("deploy/kubernetes/*"), ROOT / "deploy/helm/whystall/Chart.yaml"]
    for file in files:
        named = re.findall(
            r'(?:image: whystall:|^version: |appVersion: ")([\d.]+)', file.read_text(), re.M
        )
        assert set(named) == {VERSION}, file
