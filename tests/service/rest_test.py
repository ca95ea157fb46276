"""The routes, and what they refuse."""

import random
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import COUNTING, MODEL, ROOT, ServiceTest, counted, eventually


def customers(count, seed, flipped=False):
    rng = random.Random(seed)
    rows = [{"age": rng.randrange(20, 70), "town": rng.choice("abc")} for _ in range(count)]
    return [row | {"buys": "yes" if (row["age"] >= 45) != flipped else "no"} for row in rows]


def accuracy(server, rows):
    answers = server.predict(rows)
    return sum(a["prediction"] == r["buys"] for a, r in zip(answers, rows, strict=True)) / len(rows)


class TableTest(ServiceTest):
    def setUp(self):
        super().setUp()
        data = self.scratch / "train.csv"
        lines = [f"{row['age']},{row['town']},{row['buys']}\n" for row in customers(1000, 1)]
        data.write_text("age,town,buys\n" + "".join(lines))
        done = self.run_command("train", "--data", data, "--label", "buys", "--dir", self.folder)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_speaks_as_tensorflow_serving_does(self):
        server = self.serve(self.folder)
        for version in ("", "/versions/1"):
            self.assertEqual(server.ask(version)["model_version_status"][0]["state"], "AVAILABLE")
        metadata = server.ask("/metadata")["metadata"]
        signature = metadata["signature_def"]["signature_def"]["serving_default"]
        self.assertEqual(signature["inputs"]["town"]["dtype"], "DT_STRING")
        sizes = signature["outputs"]["probabilities"]["tensor_shape"]["dim"]
        self.assertEqual([size["size"] for size in sizes], ["-1", "2"])
        self.assertEqual(metadata["label"], {"name": "buys", "classes": ["no", "yes"]})

        rows = server.predict([{"age": 25, "town": "a"}, {"age": 65.0, "town": None}])
        self.assertEqual([row["prediction"] for row in rows], ["no", "yes"])
        columns = server.ask(":predict", {"inputs": {"age": [25, 65], "town": ["a", None]}})
        self.assertEqual(columns["outputs"], {key: [row[key] for row in rows] for key in rows[0]})
        self.assertEqual(len(server.predict([{"age": float("nan"), "town": {"b64": "YQ=="}}])), 1)

    def test_recovers_from_a_change_that_a_frozen_model_does_not(self):
        frozen = self.serve(self.folder, "--frozen")
        live = self.serve(self.folder)
        for seed in range(200):
            live.learn(customers(50, seed, flipped=seed >= 50))
            if seed == 49:
                self.assertGreater(live.settled()["quality"]["accuracy"], 0.9)
            if seed == 60:
                self.assertLess(live.settled()["quality"]["accuracy"], 0.9)
        live.settled()
        self.assertGreater(accuracy(live, customers(500, -1, flipped=True)), 0.9)
        self.assertLess(accuracy(frozen, customers(500, -1, flipped=True)), 0.1)
        self.assert_refused(frozen.request(MODEL + ":learn", {"instances": [1]}), 400, "--frozen")

    def test_bad_requests_name_their_cause_and_change_nothing(self):
        server = self.serve(self.folder, "--max-body=100K")
        good = {"age": 30, "town": "a", "buys": "no"}
        cases = [
            (b"", "not JSON"),
            (b'{"instances": [', "not JSON"),
            (b'{"instances": []} x', "not JSON"),
            (b'{"instances": ["\xff"]}', "not JSON"),
            (b'{"instances": [1]}\0', "not JSON"),
            (b'{"instances": ["\xf0', "not JSON"),
            ({"inputs": {"x" * 30_000: [0] * 20_000}}, "too many values"),
            (b'{"instances": ' + b"[" * 50_000, "nested too deeply"),
            (b'{"instances": [{"age": 1, "age": 2}]}', "twice"),
            ([], "object"),
            ({}, '"instances" or "inputs"'),
            ({"instances": [good], "inputs": {}}, "just one"),
            ({"instances": good}, "must be a list"),
            ({"instances": []}, "no instances"),
            ({"instances": [good, 3]}, "instance 1: it must name its columns"),
            ({"instances": [good, good | {"age": "old"}]}, '"old" is not a number'),
            ({"instances": [good | {"age": [1, 2]}]}, "shape"),
            ({"instances": [good | {"age": [[1], [1, 2]]}]}, "one shape"),
            ({"instances": [good | {"age": {"x": 1}}]}, "object"),
            ({"instances": [good | {"town": {"b64": "!"}}]}, "base64"),
            ({"instances": [good | {"colour": 1}]}, '"colour" is unknown'),
            ({"inputs": {"age": [1, 2], "town": ["a"]}}, "as many values"),
        ]
        for route in (":predict", ":learn"):
            for body, cause in cases:
                with self.subTest(route=route, cause=cause):
                    self.assert_refused(server.request(MODEL + route, body), 400, cause)
            self.assert_refused(server.request(MODEL + route, b" " * 3_000_000), 413, "102400")
            self.assert_refused(server.request(MODEL + route), 405, "POST")
        labelled = {"instances": [good, good | {"buys": "maybe"}]}
        self.assert_refused(server.request(MODEL + ":learn", labelled), 400, "not a label")
        self.assert_refused(server.request("/v1/models/other:predict", {}), 404, "other")
        self.assert_refused(server.request(MODEL + "/versions/2"), 404, "version")
        self.assert_refused(server.request("/"), 404, "no route")
        self.assert_refused(server.request(MODEL, headers={"X": "x" * 20_000}), 431, "header")
        self.assert_refused(server.request(MODEL, headers={"Origin": "null"}), 403, "web pages")
        self.assertEqual(server.ask("/stats")["accepted"], 0)


class HttpTest(ServiceTest):
    def exchange(self, server, *parts):
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
            for part in parts:
                client.sendall(part)
            return b"".join(iter(lambda: client.recv(4096), b"")).decode()

    def test_stalls_garbage_chunks_and_pipelines(self):
        server = self.serve_counting("--timeout=0.5")
        post = f"POST {MODEL}:predict HTTP/1.1\r\nConnection: close\r\n".encode()
        self.assertEqual(self.exchange(server), "")
        self.assertIn(" 408 ", self.exchange(server, post))
        self.assertIn(" 408 ", self.exchange(server, post, b"Content-Length: 9\r\n\r\n{"))
        self.assertIn(" 400 ", self.exchange(server, b"\x16\x03\x01 nonsense\r\n\r\n"))
        chunks = b'd\r\n{"instances":\r\n4\r\n[1]}\r\n0\r\n\r\n'
        headers = b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
        answer = self.exchange(server, b"HEAD /readyz HTTP/1.1\r\n\r\n" + post + headers + chunks)
        self.assertRegex(answer, r'(?s)200 OK.*\r\n\r\nHTTP/1.1 100 .*{"predictions":\[0.0\]}$')

    def test_idle_clients_do_not_keep_others_out(self):
        server = self.serve_counting("--max-connections=4")
        for _ in range(12):
            self.enterContext(socket.create_connection(("127.0.0.1", server.port)))
        self.assertEqual(server.request("/healthz").status, 200)

    def test_requests_that_share_a_step_get_their_own_answers(self):
        server = self.serve_counting()
        server.learn(counted([i for i in range(20) for _ in range(i)]))
        server.settled()

        def ask(number):
            ids = [number % 20] * (1 + number % 3)
            if number % 50 == 0:
                return server.request(MODEL + ":predict", {"instances": [{"x": 1}]}).status == 400
            return [round(value) for value in server.predict(ids)] == ids

        with ThreadPoolExecutor(32) as pool:
            self.assertTrue(all(pool.map(ask, range(1000))))
        metrics = server.request("/metrics").text
        self.assertIn('actorflow_requests_total{code="400",route="predict"} 20\n', metrics)
        self.assertIn("actorflow_examples_trained 190\n", metrics)
        for name in ("request_duration_seconds_bucket", "queue_depth", "loss", "checkpoint_age"):
            self.assertIn(f"\nactorflow_{name}", metrics)

    def test_a_full_queue_answers_429(self):
        server = self.serve_counting("--max-pending=10", "--set=training.batch_size=1")
        refusal = eventually(lambda: self.refusal_after_a_large_request(server))
        self.assert_refused(refusal, 429, "waiting")
        self.assertEqual(refusal.getheader("Retry-After"), "1")
        self.assertEqual(server.settled()["trained"], server.ask("/stats")["accepted"])

    def refusal_after_a_large_request(self, server):
        server.settled()
        server.learn(counted(range(5000)))
        response = server.request(MODEL + ":learn", {"instances": counted([0])})
        return response if response.status != 200 else None

    def test_token_and_tls(self):
        keys = self.scratch / "keys"
        self.run_command("cluster", "keygen", keys)
        token = self.scratch / "token"
        token.write_text("secret\r\n")
        server = self.serve_counting(
            f"--token-file={token}", f"--tls-cert={keys}/tls.crt", f"--tls-key={keys}/tls.key"
        )
        self.assertEqual(self.exchange(server, b"GET /healthz HTTP/1.1\r\n\r\n"), "")
        server.tls = ssl.create_default_context(cafile=keys / "ca.crt")
        server.tls.check_hostname = False
        self.assertEqual(server.request("/readyz").status, 200)
        for server.headers in ({}, {"Authorization": "Bearer secreT"}):
            for path in ("/metrics", MODEL + ":learn"):
                self.assert_refused(server.request(path, {"instances": counted([1])}), 401, "token")
        server.headers = {"Authorization": "Bearer secret"}
        server.learn(counted([1]))
        self.assertEqual(server.counts([1]), [1])

    def test_refuses_to_start(self):
        server = self.serve_counting()
        for arguments, cause in [
            ([self.folder, "--listen=0.0.0.0:0"], "needs a token"),
            ([self.folder, f"--listen=127.0.0.1:{server.port}"], "cannot listen"),
            ([self.folder, "--listen=127.0.0.1:0"], "in use"),
            ([self.scratch, "--listen=127.0.0.1:0"], "no checkpoints"),
            ([self.folder, "--tls-cert", COUNTING, "--tls-key", COUNTING], "certificate"),
        ]:
            done = self.run_command("serve", *arguments)
            self.assertEqual(done.returncode, 1, done.stderr)
            self.assertIn(cause, done.stderr)


class OtherModelsTest(ServiceTest):
    def test_the_click_example_learns(self):
        server = self.serve(ROOT / "apps/examples/clicks.toml", "--dir", self.folder)
        client = [sys.executable, ROOT / "apps/examples/clicks.py", "--impressions=20000"]
        subprocess.run([*client, f"--url={server.url()}"], check=True, timeout=120)
        self.assertLess(server.settled()["quality"]["loss"], 0.55)

    def test_a_model_of_arrays(self):
        server = self.serve(ROOT / "apps/examples/fashion_mlp.toml", "--dir", self.folder)
        image = [[row * 9 % 255] * 28 for row in range(28)]
        broken = [[float("inf")] * 28] * 28
        server.learn([{"features": x, "label": 7} for x in [image] * 300 + [broken]])
        self.assertEqual(server.settled()["rejected"], 1)
        self.assertEqual(server.predict([image])[0]["prediction"], 7)
        wrong = {"instances": [{"features": image, "label": 10}]}
        self.assert_refused(server.request(MODEL + ":learn", wrong), 400, "from 0 to 9")
        self.assert_refused(server.request(MODEL + ":predict", {"instances": [[1]]}), 400, "shape")

    def test_a_saved_model(self):
        (self.scratch / "base").mkdir()
        (self.scratch / "base/9").symlink_to(ROOT / "tests/data/tensorflow/version_2")
        (self.scratch / "base/10").symlink_to(ROOT / "tests/data/tensorflow/version_1")
        server = self.serve(self.scratch / "base")
        self.assertEqual(server.predict([[1, 1, 1], {"rows": [0, 0, 2.5]}]), [[6.5], [8.0]])
        for inputs in ([[1, 0, 0]], {"rows": [[1, 0, 0]]}):
            self.assertEqual(server.ask(":predict", {"inputs": inputs}), {"outputs": [[1.5]]})
        where = {"signature_name": "where", "inputs": [[0, 0, 0]]}
        self.assertIn("words.txt", server.ask(":predict", where)["outputs"])
        for route, body, cause in [
            (":predict", {"instances": [[1, 2]]}, "shape"),
            (":predict", {"instances": [["a", "b", "c"]]}, "must be float32"),
            (":predict", {"instances": [{"x": [1, 2, 3]}]}, "unknown"),
            (":predict", {"signature_name": "x", "instances": [1]}, "no signature"),
            (":predict", {"signature_name": "where", "instances": [[1, 2, 3]]}, "not a row"),
            (":learn", {"instances": [[1, 2, 3]]}, "only predicts"),
            (":swap", {"dir": str(self.scratch)}, "no SavedModel"),
        ]:
            self.assert_refused(server.request(MODEL + route, body), 400, cause)
        server.ask(":swap", {"dir": str(self.scratch / "base/9")})
        signatures = server.ask("/metadata")["metadata"]["signature_def"]["signature_def"]
        self.assertIn("images", signatures["serving_default"]["inputs"])
