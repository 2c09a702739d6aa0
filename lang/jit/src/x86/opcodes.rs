//! The vector instructions, each as AVX2 encodes it and as AVX-512 does.
//!
//! A table of four is indexed by an integer's size (1, 2, 4, 8), or holds a float's `ps`, `pd`, `ss` and `sd`.

use iced_x86::Code::{self, *};

pub type Opcode = [Code; 2];

pub const ADD: [Opcode; 4] = [
    [VEX_Vpaddb_ymm_ymm_ymmm256, EVEX_Vpaddb_zmm_k1z_zmm_zmmm512],
    [VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
    [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64],
];
pub const SUBTRACT: [Opcode; 4] = [
    [VEX_Vpsubb_ymm_ymm_ymmm256, EVEX_Vpsubb_zmm_k1z_zmm_zmmm512],
    [VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
    [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64],
];
pub const MULTIPLY: [Opcode; 4] = [
    [INVALID; 2],
    [VEX_Vpmullw_ymm_ymm_ymmm256, EVEX_Vpmullw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
    [INVALID, EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64],
];
pub const MULTIPLY_HIGH_WORDS: Opcode = [VEX_Vpmulhuw_ymm_ymm_ymmm256, EVEX_Vpmulhuw_zmm_k1z_zmm_zmmm512];
pub const MIN: [Opcode; 4] = [
    [VEX_Vpminsb_ymm_ymm_ymmm256, EVEX_Vpminsb_zmm_k1z_zmm_zmmm512],
    [VEX_Vpminsw_ymm_ymm_ymmm256, EVEX_Vpminsw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
    [INVALID, EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64],
];
pub const MAX: [Opcode; 4] = [
    [VEX_Vpmaxsb_ymm_ymm_ymmm256, EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512],
    [VEX_Vpmaxsw_ymm_ymm_ymmm256, EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
    [INVALID, EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64],
];
pub const UNSIGNED_MIN: [Opcode; 4] = [
    [VEX_Vpminub_ymm_ymm_ymmm256, EVEX_Vpminub_zmm_k1z_zmm_zmmm512],
    [VEX_Vpminuw_ymm_ymm_ymmm256, EVEX_Vpminuw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32],
    [INVALID, EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64],
];
pub const UNSIGNED_MAX: [Opcode; 4] = [
    [VEX_Vpmaxub_ymm_ymm_ymmm256, EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512],
    [VEX_Vpmaxuw_ymm_ymm_ymmm256, EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32],
    [INVALID, EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64],
];
pub const SHIFT_LEFT: [Opcode; 4] = [
    [INVALID; 2],
    [INVALID, EVEX_Vpsllvw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
    [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64],
];
pub const UNSIGNED_SHIFT_RIGHT: [Opcode; 4] = [
    [INVALID; 2],
    [INVALID, EVEX_Vpsrlvw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
    [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64],
];
pub const SHIFT_RIGHT: [Opcode; 4] = [
    [INVALID; 2],
    [INVALID, EVEX_Vpsravw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
    [INVALID, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64],
];
/// For AVX-512, with any predicate.
pub const EQUAL: [Opcode; 4] = [
    [VEX_Vpcmpeqb_ymm_ymm_ymmm256, EVEX_Vpcmpb_kr_k1_zmm_zmmm512_imm8],
    [VEX_Vpcmpeqw_ymm_ymm_ymmm256, EVEX_Vpcmpw_kr_k1_zmm_zmmm512_imm8],
    [VEX_Vpcmpeqd_ymm_ymm_ymmm256, EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8],
    [VEX_Vpcmpeqq_ymm_ymm_ymmm256, EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8],
];
/// For AVX-512, the comparison without sign.
pub const GREATER: [Opcode; 4] = [
    [VEX_Vpcmpgtb_ymm_ymm_ymmm256, EVEX_Vpcmpub_kr_k1_zmm_zmmm512_imm8],
    [VEX_Vpcmpgtw_ymm_ymm_ymmm256, EVEX_Vpcmpuw_kr_k1_zmm_zmmm512_imm8],
    [VEX_Vpcmpgtd_ymm_ymm_ymmm256, EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8],
    [VEX_Vpcmpgtq_ymm_ymm_ymmm256, EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8],
];
pub const BLEND: [Opcode; 4] = [
    [VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512],
    [VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512],
    [VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32],
    [VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64],
];
/// From the first lane of a vector, or from memory.
pub const BROADCAST: [Opcode; 4] = [
    [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
    [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
    [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
    [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
];
pub const INSERT: [Opcode; 4] = [
    [VEX_Vpinsrb_xmm_xmm_r32m8_imm8, EVEX_Vpinsrb_xmm_xmm_r32m8_imm8],
    [VEX_Vpinsrw_xmm_xmm_r32m16_imm8, EVEX_Vpinsrw_xmm_xmm_r32m16_imm8],
    [VEX_Vpinsrd_xmm_xmm_rm32_imm8, EVEX_Vpinsrd_xmm_xmm_rm32_imm8],
    [VEX_Vpinsrq_xmm_xmm_rm64_imm8, EVEX_Vpinsrq_xmm_xmm_rm64_imm8],
];
pub const EXTRACT: [Opcode; 4] = [
    [VEX_Vpextrb_r32m8_xmm_imm8, EVEX_Vpextrb_r32m8_xmm_imm8],
    [VEX_Vpextrw_r32m16_xmm_imm8, EVEX_Vpextrw_r32m16_xmm_imm8],
    [VEX_Vpextrd_rm32_xmm_imm8, EVEX_Vpextrd_rm32_xmm_imm8],
    [VEX_Vpextrq_rm64_xmm_imm8, EVEX_Vpextrq_rm64_xmm_imm8],
];
pub const LOAD: [Opcode; 4] = [
    [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu8_zmm_k1z_zmmm512],
    [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu16_zmm_k1z_zmmm512],
    [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_zmm_k1z_zmmm512],
    [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu64_zmm_k1z_zmmm512],
];
pub const STORE: [Opcode; 4] = [
    [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu8_zmmm512_k1z_zmm],
    [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu16_zmmm512_k1z_zmm],
    [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu32_zmmm512_k1z_zmm],
    [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu64_zmmm512_k1z_zmm],
];
/// This and the next two are in the order of [`conversion`].
pub const ZERO_EXTEND: [Opcode; 6] = [
    [VEX_Vpmovzxbw_ymm_xmmm128, EVEX_Vpmovzxbw_zmm_k1z_ymmm256],
    [VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128],
    [VEX_Vpmovzxbq_ymm_xmmm32, EVEX_Vpmovzxbq_zmm_k1z_xmmm64],
    [VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256],
    [VEX_Vpmovzxwq_ymm_xmmm64, EVEX_Vpmovzxwq_zmm_k1z_xmmm128],
    [VEX_Vpmovzxdq_ymm_xmmm128, EVEX_Vpmovzxdq_zmm_k1z_ymmm256],
];
pub const SIGN_EXTEND: [Opcode; 6] = [
    [VEX_Vpmovsxbw_ymm_xmmm128, EVEX_Vpmovsxbw_zmm_k1z_ymmm256],
    [VEX_Vpmovsxbd_ymm_xmmm64, EVEX_Vpmovsxbd_zmm_k1z_xmmm128],
    [VEX_Vpmovsxbq_ymm_xmmm32, EVEX_Vpmovsxbq_zmm_k1z_xmmm64],
    [VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256],
    [VEX_Vpmovsxwq_ymm_xmmm64, EVEX_Vpmovsxwq_zmm_k1z_xmmm128],
    [VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256],
];
pub const TRUNCATE: [Code; 6] = [
    EVEX_Vpmovwb_ymmm256_k1z_zmm,
    EVEX_Vpmovdb_xmmm128_k1z_zmm,
    EVEX_Vpmovqb_xmmm64_k1z_zmm,
    EVEX_Vpmovdw_ymmm256_k1z_zmm,
    EVEX_Vpmovqw_xmmm128_k1z_zmm,
    EVEX_Vpmovqd_ymmm256_k1z_zmm,
];

pub const FLOAT_ADD: [Opcode; 4] = [
    [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
    [VEX_Vaddss_xmm_xmm_xmmm32, EVEX_Vaddss_xmm_k1z_xmm_xmmm32_er],
    [VEX_Vaddsd_xmm_xmm_xmmm64, EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er],
];
pub const FLOAT_SUBTRACT: [Opcode; 4] = [
    [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
    [VEX_Vsubss_xmm_xmm_xmmm32, EVEX_Vsubss_xmm_k1z_xmm_xmmm32_er],
    [VEX_Vsubsd_xmm_xmm_xmmm64, EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er],
];
pub const FLOAT_MULTIPLY: [Opcode; 4] = [
    [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
    [VEX_Vmulss_xmm_xmm_xmmm32, EVEX_Vmulss_xmm_k1z_xmm_xmmm32_er],
    [VEX_Vmulsd_xmm_xmm_xmmm64, EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er],
];
pub const FLOAT_DIVIDE: [Opcode; 4] = [
    [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
    [VEX_Vdivss_xmm_xmm_xmmm32, EVEX_Vdivss_xmm_k1z_xmm_xmmm32_er],
    [VEX_Vdivsd_xmm_xmm_xmmm64, EVEX_Vdivsd_xmm_k1z_xmm_xmmm64_er],
];
pub const FLOAT_MIN: [Opcode; 4] = [
    [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
    [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
    [VEX_Vminss_xmm_xmm_xmmm32, EVEX_Vminss_xmm_k1z_xmm_xmmm32_sae],
    [VEX_Vminsd_xmm_xmm_xmmm64, EVEX_Vminsd_xmm_k1z_xmm_xmmm64_sae],
];
pub const FLOAT_MAX: [Opcode; 4] = [
    [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
    [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
    [VEX_Vmaxss_xmm_xmm_xmmm32, EVEX_Vmaxss_xmm_k1z_xmm_xmmm32_sae],
    [VEX_Vmaxsd_xmm_xmm_xmmm64, EVEX_Vmaxsd_xmm_k1z_xmm_xmmm64_sae],
];
pub const SQRT: [Opcode; 4] = [
    [VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er],
    [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er],
    [VEX_Vsqrtss_xmm_xmm_xmmm32, EVEX_Vsqrtss_xmm_k1z_xmm_xmmm32_er],
    [VEX_Vsqrtsd_xmm_xmm_xmmm64, EVEX_Vsqrtsd_xmm_k1z_xmm_xmmm64_er],
];
pub const MULTIPLY_ADD: [Opcode; 4] = [
    [VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
    [VEX_Vfmadd213ss_xmm_xmm_xmmm32, EVEX_Vfmadd213ss_xmm_k1z_xmm_xmmm32_er],
    [VEX_Vfmadd213sd_xmm_xmm_xmmm64, EVEX_Vfmadd213sd_xmm_k1z_xmm_xmmm64_er],
];
pub const ROUND: [Opcode; 4] = [
    [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
    [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae],
    [VEX_Vroundss_xmm_xmm_xmmm32_imm8, EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae],
    [VEX_Vroundsd_xmm_xmm_xmmm64_imm8, EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae],
];
/// For `f32`, and for `f64`.
pub const FLOAT_COMPARE: [Opcode; 2] = [
    [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
    [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae],
];
pub const COMPARE_SCALARS: [Opcode; 2] = [
    [VEX_Vucomiss_xmm_xmmm32, EVEX_Vucomiss_xmm_xmmm32_sae],
    [VEX_Vucomisd_xmm_xmmm64, EVEX_Vucomisd_xmm_xmmm64_sae],
];
pub const LOAD_SCALAR: [Opcode; 2] =
    [[VEX_Vmovss_xmm_m32, EVEX_Vmovss_xmm_k1z_m32], [VEX_Vmovsd_xmm_m64, EVEX_Vmovsd_xmm_k1z_m64]];
pub const STORE_SCALAR: [Opcode; 2] =
    [[VEX_Vmovss_m32_xmm, EVEX_Vmovss_m32_k1_xmm], [VEX_Vmovsd_m64_xmm, EVEX_Vmovsd_m64_k1_xmm]];
pub const FROM_GENERAL: [Opcode; 2] =
    [[VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32], [VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64]];
pub const TO_GENERAL: [Opcode; 2] =
    [[VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm], [VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm]];
pub const INT_TO_SCALAR: [Opcode; 2] = [
    [VEX_Vcvtsi2ss_xmm_xmm_rm64, EVEX_Vcvtsi2ss_xmm_xmm_rm64_er],
    [VEX_Vcvtsi2sd_xmm_xmm_rm64, EVEX_Vcvtsi2sd_xmm_xmm_rm64_er],
];
pub const SCALAR_TO_INT: [Opcode; 2] = [
    [VEX_Vcvttss2si_r64_xmmm32, EVEX_Vcvttss2si_r64_xmmm32_sae],
    [VEX_Vcvttsd2si_r64_xmmm64, EVEX_Vcvttsd2si_r64_xmmm64_sae],
];
/// To the other float.
pub const CONVERT_SCALAR: [Opcode; 2] = [
    [VEX_Vcvtss2sd_xmm_xmm_xmmm32, EVEX_Vcvtss2sd_xmm_k1z_xmm_xmmm32_sae],
    [VEX_Vcvtsd2ss_xmm_xmm_xmmm64, EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er],
];
pub const INT_TO_FLOAT: [Opcode; 2] = [
    [VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er],
    [INVALID, EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er],
];
pub const FLOAT_TO_INT: [Opcode; 2] = [
    [VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae],
    [INVALID, EVEX_Vcvttpd2qq_zmm_k1z_zmmm512b64_sae],
];
/// For 16 bits, and for 32.
pub const UNPACK_LOW: [Opcode; 2] = [
    [VEX_Vpunpcklwd_ymm_ymm_ymmm256, EVEX_Vpunpcklwd_zmm_k1z_zmm_zmmm512],
    [VEX_Vpunpckldq_ymm_ymm_ymmm256, EVEX_Vpunpckldq_zmm_k1z_zmm_zmmm512b32],
];
pub const UNPACK_HIGH: [Opcode; 2] = [
    [VEX_Vpunpckhwd_ymm_ymm_ymmm256, EVEX_Vpunpckhwd_zmm_k1z_zmm_zmmm512],
    [VEX_Vpunpckhdq_ymm_ymm_ymmm256, EVEX_Vpunpckhdq_zmm_k1z_zmm_zmmm512b32],
];

pub const AND: Opcode = [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64];
pub const AND_NOT: Opcode = [VEX_Vpandn_ymm_ymm_ymmm256, EVEX_Vpandnq_zmm_k1z_zmm_zmmm512b64];
pub const OR: Opcode = [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vporq_zmm_k1z_zmm_zmmm512b64];
pub const XOR: Opcode = [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64];
pub const SUM_BYTES: Opcode = [VEX_Vpsadbw_ymm_ymm_ymmm256, EVEX_Vpsadbw_zmm_zmm_zmmm512];
pub const ALIGN_BYTES: Opcode = [VEX_Vpalignr_ymm_ymm_ymmm256_imm8, EVEX_Vpalignr_zmm_k1z_zmm_zmmm512_imm8];
pub const MULTIPLY_HALVES: Opcode = [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64];
pub const PERMUTE_32: Opcode = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];
pub const MOVE: Opcode = [VEX_Vmovaps_ymm_ymmm256, EVEX_Vmovaps_zmm_k1z_zmmm512];
pub const PROMOTE: Opcode = [VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae];
pub const DEMOTE: Opcode = [VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er];
pub const INSERT_128: Opcode =
    [VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti32x4_zmm_k1z_zmm_xmmm128_imm8];
pub const EXTRACT_128: Opcode = [VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8];

/// The position of a size in a table of four.
pub fn by_size(bytes: u32) -> usize {
    bytes.ilog2() as usize
}

/// The position of a pair of sizes in a table of six.
pub fn conversion(narrow: u32, wide: u32) -> usize {
    [0, 2, 3][by_size(narrow)] + by_size(wide) - 1
}
