// Finds the newlines that end a statement.
//
// The parser asks only where a statement could end, so never after an operator or inside `(` or `[`. What is left to
// decide is whether the next line goes on with a `.` or an `else`.

#include "tree_sitter/parser.h"

#include <wctype.h>

enum TokenType { NEWLINE };

static bool is_space(int32_t character) { return character == ' ' || character == '\t' || character == '\r'; }

static void pass_blank_lines_and_comments(TSLexer *lexer) {
  bool in_comment = false;
  while (!lexer->eof(lexer)) {
    if (lexer->lookahead == '#' || lexer->lookahead == '\n') {
      in_comment = lexer->lookahead == '#';
    } else if (!in_comment && !is_space(lexer->lookahead)) {
      return;
    }
    lexer->advance(lexer, false);
  }
}

static bool at_else(TSLexer *lexer) {
  for (const char *letter = "else"; *letter; letter++) {
    if (lexer->lookahead != *letter) return false;
    lexer->advance(lexer, false);
  }
  return lexer->lookahead != '_' && lexer->lookahead < 0x80 && !iswalnum(lexer->lookahead);
}

bool tree_sitter_spmd_external_scanner_scan(void *payload, TSLexer *lexer, const bool *valid_symbols) {
  if (!valid_symbols[NEWLINE]) return false;
  while (is_space(lexer->lookahead)) lexer->advance(lexer, true);
  if (lexer->lookahead != '\n') return false;
  lexer->advance(lexer, false);
  lexer->mark_end(lexer);
  lexer->result_symbol = NEWLINE;
  pass_blank_lines_and_comments(lexer);
  return lexer->lookahead != '.' && !at_else(lexer);
}

// The scanner has no state.

void *tree_sitter_spmd_external_scanner_create(void) { return NULL; }

void tree_sitter_spmd_external_scanner_destroy(void *payload) {}

unsigned tree_sitter_spmd_external_scanner_serialize(void *payload, char *buffer) { return 0; }

void tree_sitter_spmd_external_scanner_deserialize(void *payload, const char *buffer, unsigned length) {}
