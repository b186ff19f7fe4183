"""What IREE's SPIR-V code generator needs among the `features` of a target."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Rule, Severity, rule
from halflow_compiler.model.executables import Export, written_targets
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.attributes import as_string
from halflow_parser.ir.tree import Location

SPIRV_VERSION = rule(
    "target/spirv-version",
    Severity.ERROR,
    "The `features` of a SPIR-V target must give a version from `spirv:v1.0` to `spirv:v1.6`. IREE splits the list at "
    "commas and keeps blanks, so write none.",
)
SPIRV_CAPABILITY = rule(
    "target/spirv-capability",
    Severity.ERROR,
    "IREE generates SPIR-V for graphics APIs, which need `cap:Shader`. `cap:Kernel` selects OpenCL's storage classes, "
    "even next to `cap:Shader`; loads from bindings then fail to legalize, in a message that never names the "
    "capability. List `cap:Shader` and not `cap:Kernel`, with no blanks.",
)
SPIRV_STORAGE_BUFFER = rule(
    "target/spirv-storage-buffer",
    Severity.ERROR,
    "A subspan becomes a variable in the StorageBuffer class, which is part of SPIR-V only from version 1.3. Below "
    "that the target needs `ext:SPV_KHR_storage_buffer_storage_class`, or `hal.interface.binding.subspan` fails to "
    "legalize.",
)
_GRAPHICS_BACKENDS = ("vulkan-spirv", "metal-spirv", "webgpu-spirv")
_STORAGE_EXTENSIONS = ("ext:SPV_KHR_storage_buffer_storage_class", "ext:SPV_KHR_variable_pointers")
_VCE = r"#spirv\.vce<\s*(v[^>]*)>"
_VERSIONS = [f"spirv:v1.{minor}" for minor in range(7)]


@export_check
def spirv_features(export: Export) -> Iterator[Diagnostic]:
    """Only where IREE generates the code: it takes a ready-made object as it is."""
    for target, written in written_targets(export.op).items() if export.body else ():
        if target.backend not in _GRAPHICS_BACKENDS:
            continue
        if target.gpu and (text := as_string(target.gpu.get("features"))) is not None:
            where = find_spelled(written, rf'features\s*=\s*"({re.escape(text)})"', target.attribute)
            yield from _report(export, text.split(","), where or written, _fixes(where, text))
        elif target.configuration.get("spirv.target_env") and (where := find_spelled(written, _VCE, target.attribute)):
            yield from _report(export, _older_features(where.text), where, [])


def _older_features(text: str) -> list[str]:
    """`v1.3, [Shader], [SPV_KHR_x]`, as `#spirv.vce` has it, in today's words."""
    version, *names = re.findall(r"[\w.]+", text)
    return [f"spirv:{version}", *(f"{'ext' if name.startswith('SPV_') else 'cap'}:{name}" for name in names)]


def _report(export: Export, features: list[str], where: Location, fixes: list[Fix]) -> Iterator[Diagnostic]:
    if problem := _problem(export, features):
        kind, message, advice = problem
        subspans = interface_of(export).subspans[:1]
        related = [Related(subspan.value.location, "a binding that needs it") for subspan in subspans]
        yield kind.at(where, message, related=related, help=advice, fixes=fixes)


def _problem(export: Export, features: list[str]) -> tuple[Rule, str, str] | None:
    version = next((feature for feature in features if feature.startswith("spirv:v1.")), None)
    blanks = "remove the blanks: IREE keeps them as part of the names" if " " in "".join(features) else None
    if version not in _VERSIONS:
        return SPIRV_VERSION, "the features name no SPIR-V version that IREE knows", blanks or "add `spirv:v1.3`"
    if "cap:Kernel" in features:
        message = "cap:Kernel selects OpenCL's storage classes, but IREE makes bindings into shader storage buffers"
        return SPIRV_CAPABILITY, message, "list `cap:Shader` alone"
    if "cap:Shader" not in features:
        message = "the features lack cap:Shader, without which IREE has no storage class for a binding"
        return SPIRV_CAPABILITY, message, blanks or "add `cap:Shader`"
    if _lacks_storage_buffers(version, features) and interface_of(export).subspans:
        message = f"a subspan needs the StorageBuffer class, which SPIR-V {version[7:]} has only as an extension"
        return SPIRV_STORAGE_BUFFER, message, blanks or f"add `{_STORAGE_EXTENSIONS[0]}`, or use `spirv:v1.3`"
    return None


def _lacks_storage_buffers(version: str, features: list[str]) -> bool:
    return version in _VERSIONS[:3] and not any(extension in features for extension in _STORAGE_EXTENSIONS)


def _fixes(where: Location | None, text: str) -> list[Fix]:
    features = [feature for feature in text.replace(" ", "").split(",") if feature not in ("", "cap:Kernel")]
    version = next((feature for feature in features if feature in _VERSIONS), _VERSIONS[3])
    features = [version, *(feature for feature in features if not feature.startswith("spirv"))]
    features += [] if "cap:Shader" in features else ["cap:Shader"]
    features += _STORAGE_EXTENSIONS[:1] if _lacks_storage_buffers(version, features) else ()
    mended = ",".join(features)
    return [Fix(f'Change the features to "{mended}"', (Edit(where, mended),))] if where else []
