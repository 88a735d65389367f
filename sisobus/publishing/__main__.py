"""Stages a copy for the hub, which would hold up sends if it searched the files itself."""

import sys

import msgspec

from sisobus.domain.errors import SisobusError
from sisobus.publishing.copies import Staging
from sisobus.publishing.staging import stage

answer: object
try:
    answer = stage(msgspec.json.decode(sys.stdin.buffer.read(), type=Staging))
except SisobusError as error:
    answer = error.code, error.message.encode(errors="replace").decode()
except OSError as error:
    answer = "os_error", f"{error}. Check the path, its permissions and the disk."
sys.stdout.buffer.write(msgspec.json.encode(answer))
