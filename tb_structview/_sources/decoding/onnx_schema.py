"""The fields of ONNX's messages that hold structure, numbered as in onnx.proto.

The onnx package is not used. It cannot be imported beside TensorFlow 2.15, it loads every weight,
and results would depend on its version.
"""

from functools import cache
from typing import Any

# "name:number:type", with "*" for a repeated field.
_MESSAGES = {
    "Model": "ir_version:1:int64 producer_name:2:string graph:7:Graph opset_import:8:Opset* "
    "functions:25:Function*",
    "Opset": "domain:1:string version:2:int64",
    "Graph": "node:1:Node* name:2:string initializer:5:Tensor* input:11:Value* output:12:Value* "
    "value_info:13:Value* sparse_initializer:15:SparseTensor* metadata_props:16:Entry*",
    "Node": "input:1:string* output:2:string* name:3:string op_type:4:string "
    "attribute:5:Attribute* domain:7:string overload:8:string metadata_props:9:Entry*",
    "Attribute": "name:1:string f:2:float i:3:int64 s:4:bytes t:5:Tensor g:6:Graph "
    "floats:7:float* ints:8:int64* strings:9:bytes* tensors:10:Tensor* graphs:11:Graph* "
    "tp:14:bytes type_protos:15:bytes* type:20:int32 ref_attr_name:21:string "
    "sparse_tensor:22:SparseTensor sparse_tensors:23:SparseTensor*",
    "Function": "name:1:string input:4:string* output:5:string* node:7:Node* "
    "opset_import:9:Opset* domain:10:string attribute_proto:11:Attribute* value_info:12:Value* "
    "overload:13:string",
    # `digest` is ours: it stands for values that were read but are too many to keep.
    "Tensor": "dims:1:int64* data_type:2:int32 float_data:4:float* int32_data:5:int32* "
    "string_data:6:bytes* int64_data:7:int64* name:8:string raw_data:9:bytes "
    "double_data:10:double* uint64_data:11:uint64* data_location:14:int32 digest:2047:bytes",
    "SparseTensor": "values:1:Tensor indices:2:Tensor dims:3:int64*",
    "Value": "name:1:string type:2:Type metadata_props:4:Entry*",
    "Type": "tensor_type:1:TensorType",
    "TensorType": "elem_type:1:int32 shape:2:Shape",
    "Shape": "dim:1:Dimension*",
    "Dimension": "dim_value:1:int64",
    "Entry": "key:1:string value:2:string",
}
_PACKAGE = "tb_structview.onnx"


@cache
def message_class(name: str) -> Any:
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


@cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    kinds = descriptor_pb2.FieldDescriptorProto
    # proto3 refuses names that are not UTF-8, where proto2 would hand them on as bytes.
    file = descriptor_pb2.FileDescriptorProto(name="onnx.proto", package=_PACKAGE, syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for text in fields.split():
            field_name, number, kind = text.removesuffix("*").split(":")
            label = kinds.LABEL_REPEATED if text.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if name == "Dimension":  # A length of 0 must differ from an unknown one.
                message.oneof_decl.add(name="value")
                field.oneof_index = 0
    pool: Any = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool
