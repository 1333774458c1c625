"""Makes a model that computes what its original does, and keeps only the steps with which that is so."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import activations
import affine
import attention
import check
import forms
import fusions
import onnx_ir as ir
from onnx_ir.passes import common as passes

import convert

# They go by the names that epbench has for them.
STEPS: dict[str, Callable[[Any], int]] = {
    "fp32": forms.to_fp32,
    "weights": forms.weights_as_constants,
    "activations": activations.hard,
    "gelu": activations.gelu,
    "transformer": fusions.transformer_layers,
    "clean-up": forms.clean_up,
    "attention": attention.fuse,
    "normalisations": fusions.normalisations,
    "slow-operators": fusions.slow_operators,
    "folded": affine.fold,
    "opset": forms.older_opset,
}
# These leave what a branch computes alone. No check can be sure to take every branch.
SAFE_WITH_BRANCHES = ("fp32", "weights", "activations", "gelu", "folded")
NEED_SHAPES = ("activations", "attention", "normalisations", "slow-operators", "folded")
Changes = dict[str, int]


class Differs(Exception):
    """epbench knows this by its name."""


def make(job: convert.Job) -> None:
    """Writes the model to `target`, unless nothing changes, and what was done to `outcome`."""
    original = convert.copied(job)
    has_branches = any(node.op_type == "If" for node in ir.load(original).graph.all_nodes())
    steps = [step for step in job["steps"] if step in SAFE_WITH_BRANCHES or not has_branches]
    kept = steps
    try:
        changes = attempt(job, original, steps)
    except check.CannotCheck:
        raise
    except Exception:
        kept = one_by_one(job, original, steps)
        changes = write(job, original, kept)
    outcome = {
        "changes": [{"step": step, "count": count} for step, count in changes.items()],
        "left_out": [step for step in steps if step not in kept],
    }
    Path(job["outcome"]).write_text(json.dumps(outcome), encoding="utf-8")


def one_by_one(job: convert.Job, original: str, steps: list[str]) -> list[str]:
    kept: list[str] = []
    changes: Changes = {}
    for step in steps:
        try:
            changes = attempt(job, original, [*kept, step], changes)
            kept.append(step)
        except Exception as error:
            # The user has asked for fp32 itself, and for the others only as far as they are right.
            if step == "fp32" or isinstance(error, check.CannotCheck):
                raise
    return kept


def attempt(job: convert.Job, original: str, steps: list[str], checked: Changes | None = None) -> Changes:
    changes = write(job, original, steps)
    if changes and changes != checked:
        error = check.difference(job, original, job["target"])
        if error > job["tolerance"]:
            raise Differs(f"{error:.1%}")
    return changes


def write(job: convert.Job, original: str, steps: list[str]) -> Changes:
    model, target = ir.load(original), Path(job["target"])
    for file in target.parent.iterdir():
        file.unlink()
    if "" not in model.opset_imports:
        return {}
    if model.ir_version < forms.WITH_UNLISTED_WEIGHTS:
        forms.weights_as_constants(model)
    shapes = {value.name: value.shape for value in [*model.graph.inputs, *model.graph.outputs]}
    forget_sizes(model)
    changes = {}
    for step in steps:
        if step in NEED_SHAPES:
            passes.ShapeInferencePass(check_type=False, strict_mode=False)(model)
        if count := STEPS[step](model):
            changes[step] = count
    if not changes:
        return {}

    passes.RemoveUnusedNodesPass()(model)
    passes.NameFixPass()(model)
    forget_sizes(model)
    for value in [*model.graph.inputs, *model.graph.outputs]:
        value.shape = shapes[value.name]
    ir.external_data.load_to_model(model)
    ir.save(model, target, external_data=f"{target.name}.data" if job["is_large"] else None)
    return changes


def forget_sizes(model: Any) -> None:
    """Exporters give one name to axes that differ, and note sizes that held only for their example."""
    for node in model.graph:
        for value in node.outputs:
            value.shape = None
    for place, value in enumerate(model.graph.inputs):
        if value.shape is not None:
            sizes = enumerate(value.shape)
            value.shape = ir.Shape(
                [n if isinstance(n, int) and n >= 0 else f"free_{place}_{axis}" for axis, n in sizes]
            )
