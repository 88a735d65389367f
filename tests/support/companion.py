import subprocess


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def run_git(folder, *words):
    """As a person would, but with no hook of theirs."""
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.hooksPath=/dev/null"]
    return subprocess.check_output(["git", "-C", folder, *settings, *words], text=True)
