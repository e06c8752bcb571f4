import subprocess
import sys

import psutil

from tokenstudy_tests.orchestration.processes import wait_until


def test_a_worker_needs_no_main_guard_and_ends_with_its_killed_parent_even_if_stuck(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import os, re\nfrom tokenstudy.pools import process_pool\n"
        "pool = process_pool(1)\nprint(pool.submit(os.getpid).result(), flush=True)\n"
        "pool.submit(re.match, '(a+)+$', 'a' * 40 + '!')\ninput()\n"  # a match holds the interpreter
    )
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        assert worker.ppid() == parent.pid
        started = worker.cpu_times().user
        wait_until(lambda: worker.cpu_times().user > started + 0.1, "the match", 60, pause=0.05)
        parent.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, "its end", 30, pause=0.1)
