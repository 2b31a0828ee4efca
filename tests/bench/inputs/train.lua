-- SPDX-License-Identifier: LGPL-2.1-or-later
-- Training input: word counts, a ledger, a parser, a heap and matrices.
local seed = 7
local function random(n)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return seed // 16 % n + 1
end

local function count_words()
  local words, seen, list = {}, {}, {}
  for i = 1, 20000 do words[i] = string.char(96 + random(26), 96 + random(26)) .. random(9) end
  for word in table.concat(words, " "):gmatch("%w+") do seen[word] = (seen[word] or 0) + 1 end
  for word, n in pairs(seen) do list[#list + 1] = string.format("%03d %s", n, word:upper()) end
  table.sort(list, function(a, b) return a > b end)
  return #list
end

local Account = {}
Account.__index = Account
function Account.new(id) return setmetatable({ id = id, balance = 0, history = {} }, Account) end
function Account:post(amount)
  self.balance = self.balance + amount
  table.insert(self.history, { amount = amount, after = self.balance })
end

local function run_ledger()
  local accounts, overdrawn = {}, 0
  for id = 1, 500 do accounts[id] = Account.new(id) end
  for _ = 1, 40000 do accounts[random(500)]:post(random(200) - 100) end
  for _, account in ipairs(accounts) do
    for _, entry in ipairs(account.history) do
      if entry.after < 0 then overdrawn = overdrawn + 1 end
    end
  end
  return overdrawn
end

local function formula(depth)
  if depth == 0 then return tostring(random(9)) end
  return "(" .. formula(depth - 1) .. (random(2) == 1 and "+" or "-") .. formula(depth - 1) .. ")"
end

local function compile(text, at)
  if text:sub(at, at) ~= "(" then
    local value = text:byte(at) - 48
    return function() return value end, at + 1
  end
  local left, middle = compile(text, at + 1)
  local right, close = compile(text, middle + 1)
  if text:sub(middle, middle) == "+" then return function() return left() + right() end, close + 1 end
  return function() return left() - right() end, close + 1
end

local function fill_heap()
  local heap = {}
  for n = 1, 50000 do
    local i = n
    heap[i] = random(100000)
    while i > 1 and heap[i // 2] > heap[i] do
      heap[i], heap[i // 2] = heap[i // 2], heap[i]
      i = i // 2
    end
  end
  return heap[1]
end

local function square_matrix(n)
  local a, trace = {}, 0
  for i = 1, n do
    a[i] = {}
    for j = 1, n do a[i][j] = random(100) / 7 end
  end
  for i = 1, n do
    for j = 1, n do
      local sum = 0.0
      for k = 1, n do sum = sum + a[i][k] * a[k][j] end
      trace = trace + math.sqrt(sum)
    end
  end
  return math.floor(trace)
end

for _ = 1, 12 do
  print(count_words(), run_ledger(), compile(formula(13), 1)(), fill_heap(), square_matrix(80))
end
