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


def summarise(name, row, figures, errors):
    contenders = {
        who: {"error": errors[who]} if who in errors else {"median": median(figures[who]), "rounds": figures[who]}
        for who in row.contenders
    }
    ratios = []
    for ours, peer, target in row.ratios:
        ratio = median(figures[ours]) / median(figures[peer]) if {ours, peer} <= figures.keys() else None
        met = (ratio <= target if row.unit == "s" else ratio >= target) if ratio and target else None
        ratios.append({"of": ours, "to": peer, "ratio": ratio, "target": target, "met": met})
    return {"row": name, "title": row.title, "unit": row.unit, "contenders": contenders, "ratios": ratios}


def table(result):
    is_time = result["unit"] == "s"

    def figure(value):
        return f"{value * 1000:,.2f}" if is_time else f"{value:,.0f}"

    lines = [f"{result['row']}: {result['title']} ({'ms' if is_time else result['unit']}; median, then range)"]
    for who, found in result["contenders"].items():
        if "error" in found:
            lines.append(f"  {who:<28}not measured: {found['error']}")
        else:
            spread = f"{figure(min(found['rounds']))} to {figure(max(found['rounds']))}"
            lines.append(f"  {who:<28}{figure(found['median']):>9}   {spread}")
    for found in result["ratios"]:
        ratio = f"{found['ratio']:.3g}x" if found["ratio"] else "-"
        verdict = {True: "met", False: "MISSED", None: "unknown"}[found["met"]]
        target = f"target at {'most' if is_time else 'least'} {found['target']}x: {verdict}"
        lines.append(
            f"  {found['of'] + ' / ' + found['to']:<28}{ratio:>9}   {target if found['target'] else 'no target'}"
        )
    return "\n".join(lines)
