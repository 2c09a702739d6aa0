"""Drives the kernel with Jupyter's own clients, over loopback."""

from pathlib import Path

import jupyter_kernel_test
import nbclient
import nbformat
import pytest
from jupyter_client.manager import run_kernel

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "ring.ipynb"
PATIENCE = 120


class TestProtocol(jupyter_kernel_test.KernelTests):
    kernel_name = "spmd"
    language_name = "spmd"
    file_extension = ".spmd"
    code_hello_world = 'print("hello, world")'
    code_stderr = 'eprint("oh")'
    code_generate_error = "let x: int = world.recv()"
    code_inspect_sample = "world.bcast"
    completion_samples = ({"text": "world.allred", "matches": {"allreduce"}},)
    complete_code_samples = ("1 + 2", ":vars")
    incomplete_code_samples = ("fn f() {", ":ranks 2\n[1,")
    code_execute_result = ({"code": "rank // 2", "result": "[0-1] 0\n[2-3] 1"},)
    code_display_data = (
        {"code": "world.barrier()\n:trace t.html", "mime": "text/html"},
        {"code": ":trace t.svg", "mime": "image/svg+xml"},
    )


@pytest.fixture
def client():
    with run_kernel(kernel_name="spmd") as started:
        yield started


def run(client, code, **options):
    """The reply's content, and all the text that was shown."""
    shown = []

    def keep(message):
        content = message["content"]
        shown.append(content.get("text") or content.get("data", {}).get("text/plain", ""))

    reply = client.execute_interactive(code, output_hook=keep, timeout=PATIENCE, **options)
    return reply["content"], "".join(shown)


def test_the_example_notebook_shows_values_and_pictures(tmp_path):
    notebook = nbclient.execute(nbformat.read(EXAMPLE, 4), cwd=str(tmp_path), timeout=PATIENCE)
    data = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in each for each in data) == 2
    assert data[-1] == {"text/plain": "[0-7] 400"}


def test_output_comes_while_a_cell_runs_and_an_interrupt_skips_the_next(client):
    run(client, "var a = 1")
    client.execute('a = 2; print("begun"); while true {}')
    client.execute("a = 3")
    while "begun" not in client.get_iopub_msg(timeout=PATIENCE)["content"].get("text", ""):
        pass
    client.control_channel.send(client.session.msg("interrupt_request", {}))
    first, second = (client.get_shell_msg(timeout=PATIENCE)["content"] for _ in range(2))
    assert (first["ename"], second["status"]) == ("interrupt", "aborted")
    assert run(client, "a")[1] == "[0-3] 1"


def test_much_output_arrives_whole(client):
    _, shown = run(client, 'if rank == 0 { for i in 0..300000 { print("é", i) } }')
    assert shown == "".join(f"[0] é {i}\n" for i in range(300000))


def test_input_is_asked_for_or_refused(client):
    code = "world.bcast(if rank == 0 { input() } else { none })"
    assert run(client, code, allow_stdin=False)[0]["ename"] == "io"
    assert run(client, code, allow_stdin=True, stdin_hook=lambda _: client.input("x"))[1] == '[0-3] "x"'


@pytest.mark.parametrize("key", [b"wrong", b""])
def test_a_message_with_a_bad_signature_is_not_run(client, key):
    right, client.session.key = client.session.key, key
    client.execute("let stranger = 1")
    client.session.key = right
    assert run(client, "stranger")[0]["ename"] == "name"
