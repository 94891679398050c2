//! Compiles a schema with the files that it imports.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::FileDescriptor;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::built_in;
use crate::table::decode::schema::WriterSchema;

const ROOT: &str = "segmentry-root.proto";

pub fn compile(schema: &WriterSchema) -> Result<FileDescriptor, String> {
    let mut compiler = protox::Compiler::with_file_resolver(Sources(schema.clone()));
    compiler
        .open_file(ROOT)
        .map_err(|error| error.to_string())?;
    compiler
        .descriptor_pool()
        .get_file_by_name(ROOT)
        .ok_or_else(|| "it is empty".into())
}

struct Sources(WriterSchema);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let referred = self
            .0
            .references
            .iter()
            .find(|file| file.name == name)
            .map(|file| &file.text);
        let Some(text) = (name == ROOT).then_some(&self.0.text).or(referred) else {
            return GoogleFileResolver::new()
                .open_file(name)
                .or_else(|_| File::from_source(name, &built_in::source(name)));
        };
        // Some clients register a compiled descriptor in base64, and some registries give it back as it came.
        let compiled = BASE64_STANDARD
            .decode(text)
            .ok()
            .and_then(|bytes| FileDescriptorProto::decode(&bytes[..]).ok());
        let mut file = match compiled {
            Some(file) => file,
            None => File::from_source(name, text)?
                .file_descriptor_proto()
                .clone(),
        };
        (file.name, file.options, file.source_code_info) = (Some(name.into()), None, None);
        file.service.clear();
        file.extension
            .retain(|field| !field.extendee().contains("google.protobuf."));
        file.message_type.iter_mut().for_each(drop_message_options);
        file.enum_type.iter_mut().for_each(drop_enum_options);
        Ok(File::from_file_descriptor_proto(file))
    }
}

/// A registry does not check custom options, and they do not change the wire format.
fn keep_standard(options: &mut Vec<UninterpretedOption>) {
    options.retain(|option| option.name.iter().all(|part| !part.is_extension));
}

fn drop_message_options(message: &mut DescriptorProto) {
    message
        .options
        .iter_mut()
        .for_each(|options| keep_standard(&mut options.uninterpreted_option));
    for options in message
        .field
        .iter_mut()
        .filter_map(|field| field.options.as_mut())
    {
        keep_standard(&mut options.uninterpreted_option);
    }
    message
        .oneof_decl
        .iter_mut()
        .for_each(|oneof| oneof.options = None);
    message
        .nested_type
        .iter_mut()
        .for_each(drop_message_options);
    message.enum_type.iter_mut().for_each(drop_enum_options);
}

fn drop_enum_options(names: &mut EnumDescriptorProto) {
    names
        .options
        .iter_mut()
        .for_each(|options| keep_standard(&mut options.uninterpreted_option));
    names
        .value
        .iter_mut()
        .for_each(|value| value.options = None);
}
