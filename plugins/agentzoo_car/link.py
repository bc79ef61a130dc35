"""The connections to the camera and the car, and the watch that stops the car when nobody is driving."""

import atexit
import contextlib
import selectors
import signal
import socket
import threading
import time
from typing import Any

from agentzoo import ZooError
from agentzoo_car.jpeg_stream import JpegStream

POLL_SECONDS = 0.02
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


class Link:
    """Listens for both. A new connection replaces the one before it, so either may drop and come back."""

    def __init__(self, host: str, ports: tuple[int, int], stop_code: str, stall: float):
        self._stop_code, self._stall = stop_code, stall
        self._selector = selectors.DefaultSelector()
        self._peers: dict[str, socket.socket] = {}
        self._stream, self._frame = JpegStream(), None
        self._changed, self._sending = threading.Condition(), threading.RLock()
        #: When a car that is moving must stop, unless it gets another command.
        self._deadline: float | None = None
        self._closed = False
        self.ports = []
        for role, port in zip(("camera", "car"), ports, strict=True):
            try:
                server = socket.create_server((host, port))
            except OSError as error:
                self._close_sockets()
                raise ZooError(f"Cannot listen for the {role} on {host}:{port}: {error.strerror}.") from error
            self._selector.register(server, selectors.EVENT_READ, (self._accept, role))
            self.ports.append(server.getsockname()[1])
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()
        atexit.register(self.close)
        self._handlers: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._on_signal) for number in ENDING_SIGNALS}

    def missing(self) -> list[str]:
        return [role for role in ("camera", "car") if role not in self._peers]

    def take_frame(self, seconds: float) -> bytes | None:
        """The newest JPEG that has not been taken, waiting for one if need be."""
        with self._changed:
            self._changed.wait_for(lambda: self._frame, seconds)
            frame, self._frame = self._frame, None
        return frame

    def send(self, codes: list[str], moving: bool = False) -> None:
        with self._sending:
            self._deadline = time.monotonic() + self._stall if moving else None
            if car := self._peers.get("car"):
                try:
                    car.sendall("".join(f"{code}\n" for code in codes).encode())
                except OSError:
                    with contextlib.suppress(OSError):
                        car.shutdown(socket.SHUT_RDWR)  # the watch then sees it end

    def stop(self) -> None:
        self.send([self._stop_code])

    def close(self) -> None:
        if self._closed:
            return
        self.stop()
        self._closed = True
        self._thread.join()
        self._close_sockets()
        atexit.unregister(self.close)
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._on_signal and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)

    def _on_signal(self, number: int, frame: Any) -> None:
        self.stop()
        if callable(earlier := self._handlers[number]):
            earlier(number, frame)
        elif earlier != signal.SIG_IGN:
            raise SystemExit(128 + number)

    def _watch(self) -> None:
        while not self._closed:
            for key, _ in self._selector.select(POLL_SECONDS):
                handle, role = key.data
                with contextlib.suppress(OSError):
                    handle(key.fileobj, role)
            with self._sending:
                if self._deadline is not None and time.monotonic() > self._deadline:
                    self.stop()

    def _accept(self, server: socket.socket, role: str) -> None:
        peer, _ = server.accept()
        self._drop(role)
        peer.settimeout(self._stall)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._selector.register(peer, selectors.EVENT_READ, (self._read, role))
        self._peers[role] = peer
        if role == "car":
            self.stop()  # it may still be following a command from before it lost us

    def _read(self, peer: socket.socket, role: str) -> None:
        if peer is not self._peers.get(role):
            return
        data = b""
        with contextlib.suppress(OSError):
            data = peer.recv(1 << 20)
        if not data:
            self._drop(role)
        elif role == "camera" and (frame := self._stream.feed(data)):
            with self._changed:
                self._frame = frame  # type: ignore[assignment]
                self._changed.notify()

    def _drop(self, role: str) -> None:
        if role in self._peers:
            self.stop()
            with self._sending:
                self._selector.unregister(self._peers[role])
                self._peers.pop(role).close()
        if role == "camera":
            self._stream = JpegStream()

    def _close_sockets(self) -> None:
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()  # type: ignore[union-attr]
        self._selector.close()
