//! Reads the outline of a model in ONNX Runtime's own `.ort` format, a FlatBuffer. The numbers
//! are the places of fields in its schema, `ort.fbs`.

use std::collections::HashMap;
use std::path::Path;

use planus::errors::ErrorKind;
use planus::table_reader::Table;
use planus::{SliceWithStartOffset, TableRead};

use super::onnx::{
    AttributeOutline, Dimension, GraphOutline, MetadataEntry, NodeOutline, Outline, ShapeProto, TensorOutline,
    TensorType, Type, ValueInfo,
};

/// In a damaged file, a graph can hold itself.
const DEEPEST: usize = 32;

type Read<T> = Result<T, ErrorKind>;

#[derive(Clone, Copy)]
struct Object<'a>(Table<'a>);

/// A vector of tables or of strings.
struct List<T>(Vec<T>);

pub fn is_it(head: &[u8]) -> bool {
    head.get(4..8) == Some(b"ORTM")
}

/// The runtime goes by the name alone.
pub fn is_named_so(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ort"))
}

pub fn outline(bytes: &[u8]) -> Option<Outline> {
    let session = Object::from_buffer(SliceWithStartOffset { buffer: bytes, offset_from_start: 0 }, 0).ok()?;
    let model: Object = session.field(1).ok()??;
    let entry = |entry: Object| Ok(MetadataEntry { key: entry.text(0)?.into(), value: entry.text(1)?.into() });
    let graph = Some(graph(model.field(7).ok()??, 0).ok()?);
    Some(Outline { graph, metadata_props: model.each(9, entry).ok()?, ..Outline::default() })
}

fn graph(object: Object, depth: usize) -> Read<GraphOutline> {
    if depth > DEEPEST {
        return Err(ErrorKind::InvalidOffset);
    }
    let values: HashMap<_, _> = object.each(1, |value: Object| Ok((value.text(0)?, value)))?.into_iter().collect();
    let value = |name: &str| Ok(ValueInfo { name: name.into(), kind: kind(values.get(name))? });
    let weight = |tensor: Object| {
        let name = tensor.text(0)?.into();
        let data_type = tensor.field(3)?.unwrap_or(0);
        Ok(TensorOutline { name, data_type, ..TensorOutline::default() })
    };
    let attribute = |attribute: Object| {
        let body = attribute.field(7)?.map(|body| graph(body, depth + 1));
        Ok(AttributeOutline { tensor: attribute.field(6)?.map(weight).transpose()?, graph: body.transpose()? })
    };
    let node = |node: Object| {
        let names = |index| node.each(index, |name: &str| Ok(name.into()));
        Ok(NodeOutline {
            input: names(8)?,
            output: names(9)?,
            op_type: node.text(5)?.to_owned(),
            attribute: node.each(10, attribute)?,
            domain: node.text(2)?.to_owned(),
        })
    };
    Ok(GraphOutline {
        node: object.each(2, node)?,
        initializer: object.each(0, weight)?,
        input: object.each(5, value)?,
        output: object.each(6, value)?,
    })
}

fn kind(value: Option<&Object>) -> Read<Option<Type>> {
    const TENSOR: u8 = 1;
    const FIXED: i8 = 1;
    let Some(kind) = value.map(|value| value.field::<Object>(2)).transpose()?.flatten() else { return Ok(None) };
    let (Some(TENSOR), Some(tensor)) = (kind.field(1)?, kind.field::<Object>(2)?) else {
        return Ok(Some(Type { tensor: None }));
    };
    let dimension = |dim: Object| {
        let Some(size) = dim.field::<Object>(0)? else { return Ok(Dimension::default()) };
        let value = size.field(1)?.unwrap_or(0);
        Ok(Dimension { value: (size.field(0)? == Some(FIXED)).then_some(value), param: Some(size.text(2)?.to_owned()) })
    };
    let shape = tensor.field(1)?.map(|shape: Object| shape.each(0, dimension).map(|dim| ShapeProto { dim }));
    Ok(Some(Type { tensor: Some(TensorType { elem_type: tensor.field(0)?.unwrap_or(0), shape: shape.transpose()? }) }))
}

impl<'a> Object<'a> {
    fn field<T: TableRead<'a>>(self, index: usize) -> Read<Option<T>> {
        self.0.access(index, "", "").map_err(|error| error.error_kind)
    }

    fn text(self, index: usize) -> Read<&'a str> {
        Ok(self.field(index)?.unwrap_or_default())
    }

    fn each<T: TableRead<'a>, U>(self, index: usize, convert: impl Fn(T) -> Read<U>) -> Read<Vec<U>> {
        self.field(index)?.into_iter().flat_map(|List(items)| items).map(convert).collect()
    }
}

impl<'a> TableRead<'a> for Object<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Read<Self> {
        Table::from_buffer(buffer, offset).map(Self)
    }
}

impl<'a, T: TableRead<'a>> TableRead<'a> for List<T> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Read<Self> {
        let start = offset + u32::from_buffer(buffer, offset)? as usize;
        let indices = 1..=u32::from_buffer(buffer, start)? as usize;
        indices.map(|index| T::from_buffer(buffer, start + 4 * index)).collect::<Read<_>>().map(Self)
    }
}
