//! Trampolines, which call a function in C with the arguments in the frame of a [`Support::CallForeign`].
//!
//! [`Support::CallForeign`]: spmd_abi::Support

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I64};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};
use spmd_abi::{ArrayHeader, Kind, Number, Passing, Signature, Type};

use super::builder::ins;
use super::thunks::define;
use crate::Error;

pub fn trampoline(module: &mut JITModule, signature: &Signature) -> Result<FuncId, Error> {
    let convention = module.isa().default_call_conv();
    define(module, convention, &[I64], |b, parameters| {
        let (frame, mut callee, mut arguments) = (parameters[0], ir::Signature::new(convention), Vec::new());
        for slot in &signature.parameters[2..] {
            let by_value = scalar(slot.ty).filter(|_| slot.passing != Passing::Inout);
            callee.params.push(by_value.unwrap_or(AbiParam::new(I64)));
            arguments.push(match by_value {
                Some(parameter) => b.load(parameter.value_type, frame, slot.offset),
                None if slot.ty.as_array().is_some() => {
                    let array = b.load(I64, frame, slot.offset);
                    ins!(b, iadd_imm_s(array, ArrayHeader::DATA as i64))
                }
                None => ins!(b, iadd_imm_s(frame, slot.offset as i64)),
            });
        }
        callee.returns.extend(scalar(signature.result.ty).map(|result| AbiParam::new(result.value_type)));
        let (callee, address) =
            (b.func.import_signature(callee), b.load(I64, frame, signature.parameters[1].offset));
        let call = b.cursor().ins().call_indirect(callee, address, &arguments);
        if let Some(mut result) = b.func.dfg.inst_results(call).first().copied() {
            if matches!(signature.result.ty.kind, Kind::Bool) {
                result = ins!(b, icmp_imm_s(IntCC::NotEqual, result, 0));
            }
            b.store(result, frame, signature.result.offset);
        }
    })
}

/// How C passes a number or a `bool`.
fn scalar(ty: &Type) -> Option<AbiParam> {
    Some(match ty.kind {
        Kind::Bool => AbiParam::new(I8).uext(),
        Kind::Number(Number::Float) => AbiParam::new(F64),
        Kind::Number(Number::F32) => AbiParam::new(F32),
        Kind::Number(number) => {
            let parameter = AbiParam::new(ir::Type::int_with_byte_size(ty.size as u16)?);
            if number.is_unsigned() { parameter.uext() } else { parameter.sext() }
        }
        _ => return None,
    })
}
