"""amdgpu."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

declare(
    Op("amdgpu.fat_raw_buffer_cast", "The same buffer, reached through a buffer resource.", views="*"),
    Op("amdgpu.raw_buffer_store", "Writes through a buffer resource.", writes="*"),
)
