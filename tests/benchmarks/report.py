"""Figures into medians, ratios and verdicts."""

import os
import platform
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks import peers
from tests.support import tools


def machine(venv, isolated):
    scratch = Path(tempfile.gettempdir()).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if scratch.is_relative_to(mount.mountpoint)]
    server = tools.server() and subprocess.run([tools.server(), "--version"], capture_output=True, text=True).stdout
    return {
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "filesystem": max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype,
        "load": round(os.getloadavg()[0], 1),
        "isolated": isolated,
        "versions": {
            "Python": platform.python_version(),
            "sisobus": metadata.version("sisobus"),
            "server": server and server.partition(" sha=")[0].replace("server v=", ""),
            **{package: peers.version(venv, package) for package in peers.PINS},
        },
    }


def machine_line(found):
    versions = ", ".join(f"{name} {version}" for name, version in found["versions"].items() if version)
    return (
        f"{found['system']}, {found['cores']} cores, {found['memory_gib']} GiB, {found['filesystem']}, "
        f"load {found['load']}, {'in a' if found['isolated'] else 'no'} loopback-only namespace; {versions}"
    )


def is_rate(unit):
    return unit.endswith("/s")


def summarise(name, row, figures, errors):
    contenders = {who: {"median": median(rounds), "rounds": rounds} for who, rounds in figures.items()}
    contenders |= {who: {"error": error} for who, error in errors.items()}
    ratios = []
    for ours, peer, target in row.ratios:
        ratio = met = None
        if {ours, peer or ours} <= figures.keys():
            ratio = median(figures[ours]) / (median(figures[peer]) if peer else 1)
        if None not in (ratio, target):
            met = ratio >= target if is_rate(row.unit) else ratio <= target
        ratios.append({"of": ours, "to": peer, "ratio": ratio, "target": target, "met": met})
    return {"row": name, "title": row.title, "unit": row.unit, "contenders": contenders, "ratios": ratios}


def table(result):
    is_time = result["unit"] == "s"

    def figure(value):
        return f"{value * 1000:,.2f}" if is_time else f"{value:,.{0 if value > 20 else 2}f}"

    lines = [f"{result['row']}: {result['title']} ({'ms' if is_time else result['unit']}; median, then range)"]
    for who, found in result["contenders"].items():
        if "error" in found:
            lines.append(f"  {who:<40}not measured: {found['error']}")
        else:
            spread = f"{figure(min(found['rounds']))} to {figure(max(found['rounds']))}"
            lines.append(f"  {who:<40}{figure(found['median']):>9}   {spread}")
    for found in result["ratios"]:
        times, title = "x" * bool(found["to"]), " / ".join(filter(None, (found["of"], found["to"])))
        ratio = "-" if found["ratio"] is None else f"{found['ratio']:.3g}{times}"
        verdict = {True: "met", False: "MISSED", None: "unknown"}[found["met"]]
        target = f"target at {'least' if is_rate(result['unit']) else 'most'} {found['target']}{times}: {verdict}"
        lines.append(f"  {title:<40}{ratio:>9}   {'no target' if found['target'] is None else target}")
    return "\n".join(lines)
