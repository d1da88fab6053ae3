"""The root fork server. Its arguments are its socket, its lease and its settings."""

import faulthandler
import socket
import sys

import msgspec

from backbeat.forks.server import Server
from backbeat.runner.process import prepare_process
from backbeat.settings import Settings, folder

fd, lease, settings = (
    int(sys.argv[1]),
    float(sys.argv[2]),
    msgspec.json.decode(sys.argv[3], type=Settings, dec_hook=folder),
)
del sys.argv[1:]

# A task that crashes the interpreter leaves a traceback in its log.
faulthandler.enable()
prepare_process(settings)
Server(socket.socket(fileno=fd), settings, lease).serve()
