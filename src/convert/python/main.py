"""Converts or rewrites a model. Its arguments are the folder of ONNX Runtime's tools, and a job's JSON file.

It runs in a folder of its own, which is then removed.
"""

import json
import os
import sys
import tempfile
from pathlib import Path


def keep_temporary_paths_relative() -> None:
    """On Windows, onnx's C++ cannot write to a path that is not ASCII, such as a temporary folder of José's."""
    make_folder = tempfile.mkdtemp

    def relative(suffix: str | None = None, prefix: str | None = None, dir: str | None = None) -> str:
        return os.path.relpath(make_folder(suffix, prefix, dir))

    tempfile.mkdtemp = relative  # type: ignore[assignment]


def main() -> None:
    keep_temporary_paths_relative()
    sys.path[:0] = [str(Path(__file__).parent), sys.argv[1]]
    job = json.loads(Path(sys.argv[2]).read_bytes())
    try:
        if "steps" in job:
            import rewrite

            return rewrite.make(job)

        import departure

        import convert

        ready = convert.prepare(job)
        if "failing" in job:
            Path(job["target"]).write_text(json.dumps(departure.search(job, ready)), encoding="utf-8")
        else:
            convert.write(job, ready, job["keep"], job["target"])
    except Exception as error:
        Path(job["error"]).write_text(f"{type(error).__name__}: {error}", encoding="utf-8", errors="replace")
        raise


if __name__ == "__main__":
    main()
