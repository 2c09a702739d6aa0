//! Snapshots of the reports on syntax errors.

use crate::harness::transcript;

macro_rules! reports {
    ($($name:ident: $source:expr,)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true }, {
                insta::assert_snapshot!(transcript(&["check"], $source));
            });
        }
    )*};
}

reports! {
    chained_comparison: "let inside = 0 <= rank < size\nlet odd = 1..10..2",
    operators_of_c: "var x = 1\nif x > 0 && !true || false { x++ }\nx--\nif x = 1 { print(x) }",
    comments_of_c: "// don't panic\nlet x = 1 // the first value\n/* one\n   two */\nprint(x)",
    counted_loop_of_c: "for (int i = 0; i < 3; i += 1) { print(1) }\ndouble x = 1.0\nif true\n{\n    print(1)\n}",
    words_of_python: "def sign(x: int) -> int {\n    if x < 0 { -1 } elif x > 0 { 1 } else { 0 }\n}\nprint(f\"{sign(2)}\", 'done')",
    forms_of_python: "let a = [1, 2, 3]\nif rank == 0:\n    print(a[1:2])\nlet b = 1 if a.len > 0 else 2\nprint \"b\"",
    copied_from_a_slide: "print(“hello”)\nlet\u{a0}x = 3 − 1\nprint(\"hi”)",
    numbers: "print(1.)\nprint(.5)\nprint(2x)\nprint(9223372036854775808, -9223372036854775808)\nprint(0xffffffffffffffff)\nprint(1e999)",
    unclosed_string: "print(\"hello)\nprint(\"a { b\")\nprint(\"{[\\\"a\\\"]}\")\nprint(1)",
    inside_strings: "print(\"C:\\data\")\nprint(\"a } b\")\nprint(\"{}\")\nprint(\"\\u{d800}\")",
    format_specs: "print(\"{1.5:.2z}\")\nprint(\"{1:.2d}\")\nprint(\"{1:99999}\")",
    unclosed_brackets: "fn f(x: int) -> int {\n    if x > 0 {\n        print(max(x, 1)\n    x\n}\nprint(f(1))",
    wrong_brackets: "print([1, 2))\nprint(1))",
    half_typed_lines: "let a = world.\nlet b = 1 +\nlet c\nprint(max(1, \nprint(1 2)",
    declarations: "fn f(x) -> int { 1 }\nif true {\n    fn g() {}\n}\nlet with = 1\nlet t: int[3] = [1, 2, 3]\nprint(max(a = 1, 2))",
    comprehensions: "let a = [i for i in 0..2, j in 0..2 if i < j]\nlet b = [i for i in 0..2 for j in 0..2]\nlet c = [1..]",
    continued_lines: "fn f(x: float) -> float {\n    return 3 * x * x\n        - 2 * x\n}\nfn g(x: float) -> float {\n    x * x\n    - 1\n}\nlet row = [[1]]\n    [0]\nprint(f(1), g(1), row)",
    pasted_c: "#include <mpi.h>\nint main(int argc, char **argv) {\n    MPI_Init(&argc, &argv);\n    return 0;\n}",
    pasted_python: "from mpi4py import MPI\ncomm = MPI.COMM_WORLD\nif comm.Get_rank() == 0:\n    print('root')",
    half_translated_c: "#include <mpi.h>\nlet n = 4;\nint i = n;",
    arms: "enum E { A(), B = 2 }\nmatch 1 {\n    1 | 2 => 0\n    1.5 => 0\n    none => 0\n    3 -> 0\n    4 =>\n}\nlet f = x => x + 1",
    long_strings_and_specs: "print(\"{1:,x}\", \"{1:{2}{3}}\", \"{1.5:.{}f}\")\nlet a = \"\"\"\n    one \\\n    two\n    \"\"\"\nlet b = \"\"\"\nnever closed\"",
    externs: "extern fn f()\nextern \"{1}\" fn g()\nif true {\n    extern \"m\" fn h()\n}",
    library_only_forms: "@collective\nfn f(values: ...str) {}\nhandle File\nget fn now() -> int { 1 }",
}
