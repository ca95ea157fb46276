"""A loopback proxy in front of one task, which can delay, hold or cut its connections."""

import contextlib
import socket
import threading
import time


def shut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self, target: tuple[str, int]) -> None:
        self.delay = 0.0
        # While it is clear, bytes wait, as they do in a partition.
        self.flowing = threading.Event()
        self.flowing.set()
        self._target = target
        self._connections: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def connections(self) -> list[socket.socket]:
        return list(self._connections)

    def close(self) -> None:
        self.flowing.set()
        for connection in [self._listener, *self.connections()]:
            shut(connection)

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as task:
            for end in (client, task):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.add(client)
            back = threading.Thread(target=self._pump, args=(task, client), daemon=True)
            back.start()
            self._pump(client, task)
            back.join()
        self._connections.discard(client)

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.flowing.wait()
                if self.delay:
                    time.sleep(self.delay)
                sink.sendall(data)
        self.flowing.wait()
        shut(source)
        shut(sink)
