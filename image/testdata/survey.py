"""Prints whatever the default image promises and lacks."""

import glob
import importlib.util
import os
import pwd
import shutil
import socket
import ssl
import sys
import zoneinfo

for module in "numpy pandas matplotlib scipy sympy PIL openpyxl requests jinja2 pytest pip venv".split():
    spec = importlib.util.find_spec(module)
    if not spec or not spec.cached or not os.path.exists(spec.cached):
        print("no compiled module", module)

for source in glob.glob("/usr/lib/python3/dist-packages/matplotlib/*.py") + [os.__file__]:
    with open(importlib.util.cache_from_source(source), "rb") as pyc:
        if int.from_bytes(pyc.read(12)[8:], "little") != int(os.stat(source).st_mtime):
            print("stale bytecode for", source)

for command in "python python3 pip node npm bash git curl jq rg awk".split():
    if not shutil.which(command):
        print("no command", command)

for path in ["/etc/hostname", "/etc/resolv.conf", "/etc/apt/sources.list", "/etc/apt/apt.conf.d/99mmdebstrap"]:
    if os.path.lexists(path):
        print("the host left", path)

if glob.glob("/usr/lib/python3*/EXTERNALLY-MANAGED"):
    print("pip refuses to install")
if not glob.glob("/usr/share/matplotlib/fontlist-*.json"):
    print("no list of fonts")
if not os.path.getsize(ssl.get_default_verify_paths().cafile):
    print("no certificates")

print(zoneinfo.ZoneInfo("US/Eastern"), pwd.getpwuid(os.getuid()).pw_dir, socket.gethostbyname("localhost"))
print("CPython", sys.version.split()[0])
