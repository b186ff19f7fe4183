-- Works through one file as a user would, and prints what Neovim showed as JSON.
-- Usage: nvim --clean --headless -n -l neovim.lua INIT_LUA FILE

local seen = {}

local function wait_for(what, look)
  local found
  vim.wait(60000, function()
    found = look()
    return found ~= nil and found ~= false
  end, 20)
  return found or error("Neovim never showed " .. what)
end

local function go_to(text)
  assert(vim.fn.search("\\V" .. text, "cw") > 0, text)
end

local function replace(old, new)
  go_to(old)
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  vim.api.nvim_buf_set_text(0, row - 1, column, row - 1, column + #old, { new })
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function choose_action(title)
  local chosen = false
  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      local is_first = not chosen and vim.startswith(action.title, title)
      chosen = chosen or is_first
      return is_first
    end,
  })
end

local function hint_with(text)
  for _, shown in ipairs(vim.lsp.inlay_hint.get({ bufnr = 0 })) do
    local label = shown.inlay_hint.label
    label = type(label) == "string" and label or label[1].value
    if label:find(text, 1, true) then
      return label
    end
  end
end

vim.cmd("filetype on")
dofile(arg[1])
vim.cmd.edit(vim.fn.fnameescape(arg[2]))
seen.slot = wait_for("a slot hint", function()
  return hint_with("constant 0")
end)

replace("ordinal(1)", "ordinal(7)")
local report = wait_for("an error", function()
  return errors()[1]
end)
seen.code = report.code
seen.underlined = vim.api.nvim_buf_get_text(0, report.lnum, report.col, report.end_lnum, report.end_col, {})[1]
replace("ordinal(7)", "ordinal(1)")
wait_for("a clean file", function()
  return #errors() == 0
end)

go_to("#layout) binding(0)")
vim.lsp.buf.hover()
local window = wait_for("a hover", function()
  return vim.b.lsp_floating_preview
end)
seen.hover = table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false), "\n")

go_to("func.func @scale(%x")
choose_action("Run @scale")
seen.result = wait_for("a result", function()
  return hint_with("17 17")
end)

replace("@bump_tile(memref", "@drop_tile(memref")
replace("@bump_tile(%meta", "@drop_tile(%meta")
choose_action("Write a C stub")
seen.source = wait_for("a stub", function()
  local source = vim.fn.bufnr("kernel.c")
  return source > 0 and table.concat(vim.api.nvim_buf_get_lines(source, 0, -1, false), "\n")
end)

io.write(vim.json.encode(seen))
