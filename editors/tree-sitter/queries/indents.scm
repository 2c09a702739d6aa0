; In the form that Helix reads.

[
  (block)
  (fields)
  (methods)
  (parameters)
  (arguments)
  (indexes)
  (parenthesised)
  (tuple)
  (array)
  (comprehension)
] @indent

["}" ")" "]"] @outdent
