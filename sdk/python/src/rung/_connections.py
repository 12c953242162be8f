"""Connections to one server, kept for reuse."""

import os
import selectors
import socket
import ssl
import time
from collections import deque
from http.client import HTTPConnection, HTTPSConnection

CONNECT_SECONDS = 30
# Below the idle time of common proxies, since a request that meets a closing connection isn't repeated.
IDLE_SECONDS = 4
MOST_IDLE = 32
KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


class Connections:
    """It is safe for threads, and a forked process makes connections of its own."""

    def __init__(self, host: str, port: int | None, secure: bool) -> None:
        self._host, self._port = host, port or (443 if secure else 80)
        self._tls = ssl.create_default_context() if secure else None
        self._idle: deque[tuple[HTTPConnection, float, int]] = deque()

    def take(self) -> HTTPConnection:
        while idle := self._pop():
            connection, since, process = idle
            if process == os.getpid() and time.monotonic() - since < IDLE_SECONDS and not readable(connection.sock):
                return connection
            connection.close()
        if self._tls:
            connection = HTTPSConnection(self._host, self._port, timeout=CONNECT_SECONDS, context=self._tls)
        else:
            connection = HTTPConnection(self._host, self._port, timeout=CONNECT_SECONDS)
        connection.connect()
        # A run may be silent for as long as its limits allow, so it is left to TCP to find a dead server.
        connection.sock.settimeout(None)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in KEEPALIVE.items():
            if hasattr(socket, name):
                connection.sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        return connection

    def give_back(self, connection: HTTPConnection) -> None:
        if connection.sock and len(self._idle) < MOST_IDLE:
            self._idle.append((connection, time.monotonic(), os.getpid()))
        else:
            connection.close()

    def close(self) -> None:
        while idle := self._pop():
            idle[0].close()

    def _pop(self) -> tuple[HTTPConnection, float, int] | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None


def readable(sock: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))
