-- Checks spmd.lua in a headless Neovim: `nvim --clean --headless -u neovim/spmd.lua -l neovim/test.lua`.

local function expect(found, wanted)
  assert(vim.deep_equal(found, wanted), ("wanted %s, found %s"):format(vim.inspect(wanted), vim.inspect(found)))
end

vim.cmd("filetype on")
vim.cmd.edit(vim.fn.tempname() .. ".spmd")
expect(vim.bo.filetype, "spmd")

local tidy = { "fn greet(name: str) { # Opens.", '    print("{name:>5} on {rank} (")', "    f(1)", "}" }
vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.tbl_map(vim.trim, tidy))
vim.cmd("silent normal! gg=G")
expect(vim.api.nvim_buf_get_lines(0, 0, -1, true), tidy)

vim.treesitter.get_parser():parse()
local function capture(row, word)
  local captures = vim.treesitter.get_captures_at_pos(0, row - 1, tidy[row]:find(word, 1, true) - 1)
  table.sort(captures, function(a, b) return a.pattern_id < b.pattern_id end)
  return captures[#captures].capture
end
expect(capture(1, "fn"), "keyword")
expect(capture(1, "greet"), "function")
expect(capture(1, "str"), "type.builtin")
expect(capture(1, "Opens"), "comment")
expect(capture(2, ">5"), "string.special")
expect(capture(2, " on"), "string")
expect(capture(2, "rank"), "variable.builtin")

-- The language server, started by the same set-up.
local function eventually(what, condition)
  assert(vim.wait(60000, condition, 10), "there was no " .. what)
end
eventually("language server", function() return #vim.lsp.get_clients({ bufnr = 0, name = "spmd" }) == 1 end)

local line = 'print("größe", wrold.size, world.allgather(rank))'
vim.api.nvim_buf_set_lines(0, 0, -1, true, { line })
local function misspelling()
  return vim.iter(vim.diagnostic.get(0)):find(function(each) return each.message:find("did you mean `world`") end)
end
eventually("diagnostic", function() return misspelling() ~= nil end)
expect(line:sub(misspelling().col + 1, misspelling().end_col), "wrold")

vim.api.nvim_win_set_cursor(0, { 1, (line:find("allgather")) })
vim.lsp.buf.hover()
eventually("hover", function() return vim.b.lsp_floating_preview ~= nil end)
local shown = table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview), 0, -1, true), "\n")
assert(shown:find("fn allgather") and shown:find("MPI_Allgather"), shown)
