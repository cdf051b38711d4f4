//! Thrift's compact protocol, in which Parquet writes its headers. The fields' numbers are those of `parquet.thrift`.

const INT: u8 = 5;
const LONG: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// A struct being written. Fields are added in rising order of number, at most 15 apart.
#[derive(Default)]
pub struct Struct {
    bytes: Vec<u8>,
    last_field: u8,
}

impl Struct {
    /// An `i32` or an enum.
    pub fn int(self, field: u8, value: usize) -> Self {
        self.field(field, INT).number(value)
    }

    /// An `i64`.
    pub fn long(self, field: u8, value: usize) -> Self {
        self.field(field, LONG).number(value)
    }

    /// A `string`.
    pub fn text(self, field: u8, text: &str) -> Self {
        self.field(field, BINARY).string(text)
    }

    /// Another struct.
    pub fn nested(self, field: u8, inner: Self) -> Self {
        self.field(field, STRUCT).append(inner)
    }

    /// A list of `i32` or of an enum.
    pub fn ints(self, field: u8, values: &[usize]) -> Self {
        values.iter().copied().fold(self.list(field, INT, values.len()), Self::number)
    }

    /// A list of `string`.
    pub fn texts(self, field: u8, texts: &[&str]) -> Self {
        texts.iter().copied().fold(self.list(field, BINARY, texts.len()), Self::string)
    }

    /// A list of structs.
    pub fn structs(self, field: u8, items: Vec<Self>) -> Self {
        let list = self.list(field, STRUCT, items.len());
        items.into_iter().fold(list, Self::append)
    }

    /// The finished struct.
    pub fn end(mut self) -> Vec<u8> {
        self.bytes.push(0);
        self.bytes
    }

    fn field(mut self, field: u8, kind: u8) -> Self {
        self.bytes.push((field - self.last_field) << 4 | kind);
        Self { last_field: field, ..self }
    }

    fn list(self, field: u8, kind: u8, length: usize) -> Self {
        let mut list = self.field(field, LIST);
        list.bytes.push((length.min(15) as u8) << 4 | kind);
        if length >= 15 {
            push_varint(&mut list.bytes, length);
        }
        list
    }

    /// The lowest bit is the sign.
    fn number(mut self, value: usize) -> Self {
        push_varint(&mut self.bytes, value << 1);
        self
    }

    fn string(mut self, text: &str) -> Self {
        push_varint(&mut self.bytes, text.len());
        self.bytes.extend(text.as_bytes());
        self
    }

    fn append(mut self, inner: Self) -> Self {
        self.bytes.extend(inner.end());
        self
    }
}

/// Seven bits to a byte, the lowest first.
pub fn push_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_and_long_lists_are_as_the_protocol_says() {
        let bytes = Struct::default().int(1, 150).text(4, "a").ints(5, &[1; 15]).end();
        assert_eq!(bytes, [&[0x15, 0xac, 2, 0x38, 1, b'a', 0x19, 0xf5, 15][..], &[2; 15], &[0]].concat());
    }
}
