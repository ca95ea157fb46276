"""The shell on its own."""

import json
import random
import subprocess

from harness import COMMAND, ROOT, eventually
from terminal import ShellTest


class WorkbenchTest(ShellTest):
    def test_fits_a_line_by_gradient_descent(self):
        shell = self.terminal()
        for line in [
            "x = linspace(-1, 1, 50)",
            "y = 3 * x + 2 + 0.01 * value(normal([50]))",
            "w = variable(0); b = variable(0)",
            "loss = mean((w * x + b - y) ^ 2)",
            "step = [assign_sub(w, 0.3 * gradient(loss, w)), "
            "assign_sub(b, 0.3 * gradient(loss, b))]",
            "run step times 100",
        ]:
            self.assertEqual(shell.type(line), "")
        self.assertAlmostEqual(shell.number("w"), 3, delta=0.02)
        self.assertAlmostEqual(shell.number("b"), 2, delta=0.02)
        self.assertRegex(shell.type("print y"), r"(?s)mean (2|1\.9).*#")

    def test_edits_completes_and_remembers(self):
        shell = self.terminal()
        shell.type("weights = variable([1, 2])")
        self.assertRegex(shell.type("vari\t wei\t"), r"weights +float32 +\[2\] +8")
        self.assertEqual(shell.number("1 + 2\x01" + "4 * "), 6)
        self.assertEqual(self.terminal().number("\x1b[A"), 6)
        self.assertIn("rollback", shell.type("help"))
        shell.send("\x04")
        self.assertEqual(shell.process.wait(60), 0)

    def test_a_typo_gets_a_caret_and_a_suggestion(self):
        shell = self.terminal()
        shell.type("weights = [1, 2]")
        for line, column, hint in [
            ("varaibles", 0, "`variables`"),
            ("1 + wieghts", 4, "`weights`"),
            ("sum(rleu(weights))", 4, "`relu`"),
            ("weights + [1, 2, 3]", 8, "[3]"),
            ("(1 + 2", 6, "`)`"),
        ]:
            self.assertIn(f"  {line}\n  {' ' * column}^\nerror: ", shell.type(line))
            self.assertIn(hint, shell.type(line))

    def test_ctrl_c_returns_the_prompt(self):
        shell = self.terminal()
        shell.type("q = queue()")
        shell.type("1; dequeue(q)", until="float32")
        shell.send("\x03")
        self.assertIn("cancelled", shell.read())
        shell.send("half a line")
        shell.read("half a line")
        shell.send("\x03")
        shell.read()
        shell.type("top", until="pid")
        shell.send("\x03")
        shell.read()
        self.assertEqual(shell.number("1 + 1"), 2)

    def test_why_names_a_starved_queue(self):
        shell = self.terminal()
        shell.type("a = queue(); b = queue(); start dequeue(b) * 2; start enqueue(b, dequeue(a))")
        why = shell.type("why")
        self.assertRegex(why, r'step 1: .*"b".* step 2.*"a" is starved')
        self.assertNotIn('"b" is starved', why)
        news = shell.type("enqueue a 21")
        self.assertTrue(eventually(lambda: "42" in news + shell.type("")))
        eventually(lambda: "no step is pending" in shell.type("why"))

    def test_why_names_two_steps_that_wait_on_each_other(self):
        shell = self.terminal()
        shell.type("m = mutex(); q = queue()")
        shell.type("start after(after(acquire(m), dequeue(q)), release(m))")
        shell.type("start after(after(acquire(m), enqueue(q, 1)), release(m))")
        why = shell.type("why")
        self.assertRegex(why, r'step 1: .*queue "q".*step 2.*mutex "m".*step 1.*deadlock')
        self.assertRegex(why, r"step 2: .*deadlock")
        shell.type("cancel 1")
        eventually(lambda: "no step is pending" in shell.type("why"))
        self.assertEqual(shell.number("dequeue q"), 1)

    def test_why_follows_only_the_waits_that_come_first(self):
        shell = self.terminal()
        shell.type("a = queue(); b = queue(); c = queue()")
        shell.type("start dequeue(a), enqueue(b, dequeue(c)); start enqueue(a, dequeue(b))")
        why = shell.type("why")
        self.assertRegex(why, r'step 2: .*"c" is starved')
        self.assertNotIn("deadlock", why)

    def test_devices_containers_and_traces(self):
        trace = self.scratch / "trace.json"
        results = self.script(
            'w = on("/cpu:1", variable(ones([8, 8]))); y = on("/cpu:0", sum(w @ w + uniform([8])))'
            f"; trace 3 {trace} run y times 3; placement w/read",
            "--devices=2",
        )
        self.assertIn("critical path", results[1]["notes"][0])
        self.assertTrue(results[2]["rows"][0]["device"].endswith("CPU:1"))
        self.assertIn("f", {event["ph"] for event in json.loads(trace.read_text())["traceEvents"]})
        shell = self.terminal()
        self.assertRegex(shell.type('v = container("c", variable(1)); containers'), r"c +v")
        shell.type("reset c")
        self.assertIn("uninitialised", shell.type("v"))

    def test_loads_and_saves(self):
        model = ROOT / "tests/data/tensorflow/version_1"
        self.assertEqual(
            self.script(f"load {model}; sums with rows = [[1, 1, 1]]")[1]["value"], [[6.5]]
        )
        graph = self.scratch / "bench.graph"
        self.script(f"w = variable([1, 2]); assign w [3, 4]; save {self.folder}; save {graph}")
        self.assertEqual(self.script(f"load {self.folder}; w[1]")[1]["value"], 4)
        self.assertEqual(self.script(f"load {graph}; w[1]")[1]["value"], 2)

    def test_a_script_stops_at_its_first_error(self):
        script = "\ufeff1 # one\r\n\r\nnonsense\n3\n"
        done = subprocess.run(
            [COMMAND, "shell", "--json"], input=script, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 1)
        self.assertEqual(
            [next(iter(json.loads(x))) for x in done.stdout.splitlines()], ["dtype", "error"]
        )

    def test_nothing_typed_ends_it(self):
        rng = random.Random(1)
        words = 'x w q m ( ) [ ] , : = + - * / @ ^ 0 2 -1 1e99 1e999 " ` . sum( zeros( dequeue '
        words += "gradient( reshape( Conv2D( cast( on( after( shape= assign enqueue close help é"
        shell = self.terminal()
        shell.type("x = [[1, 2]]; w = variable(x); q = queue(2); m = mutex()")
        for _ in range(400):
            shell.type(" ".join(rng.choices(words.split(), k=rng.randrange(1, 7))))
        self.assertIn("too deeply", shell.type("(" * 500))
        self.assertIn("error", shell.type("ones([1000000, 1000000])"))
        self.assertEqual(shell.number("1 + 1"), 2)
