-- SPDX-License-Identifier: LGPL-2.1-or-later
-- Timed input, which shares no code with train.lua: a search tree, a log, edit distances, particles
-- and a puzzle.
math.randomseed(42)

local function insert(node, key)
  if not node then return { key = key } end
  if key < node.key then node.left = insert(node.left, key) else node.right = insert(node.right, key) end
  return node
end

local function visit(node, action)
  if not node then return end
  visit(node.left, action)
  action(node.key)
  visit(node.right, action)
end

local function tree()
  local root, sum = nil, 0
  for _ = 1, 15000 do root = insert(root, math.random(1000000)) end
  visit(root, function(key) sum = sum + key % 10 end)
  return sum
end

local function log()
  local lines, bytes, hosts = {}, {}, {}
  for i = 1, 12000 do
    lines[i] = ("host%d GET /page/%d %d"):format(math.random(2000), i, math.random(5000))
  end
  for _, line in ipairs(lines) do
    local host, size = line:match("^(%w+) .* (%d+)$")
    bytes[host] = (bytes[host] or 0) + tonumber(size)
  end
  for host in pairs(bytes) do table.insert(hosts, host) end
  table.sort(hosts, function(a, b) return bytes[a] < bytes[b] end)
  return #table.concat(hosts, ",")
end

local function distance(a, b)
  local above = {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local cost = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + cost)
    end
    above = row
  end
  return above[#b]
end

local Particle = {}
Particle.__index = Particle
function Particle:moved(dt)
  local speed = self.y < 0 and -self.speed * 0.9 or self.speed - 9.8 * dt
  return setmetatable({ y = math.abs(self.y) + speed * dt, speed = speed }, Particle)
end

local function bounce()
  local all = {}
  for i = 1, 300 do all[i] = setmetatable({ y = i / 10, speed = 0.0 }, Particle) end
  for _ = 1, 150 do
    for i, particle in ipairs(all) do all[i] = particle:moved(0.02) end
  end
  return all[1].y
end

local function queens(n, row, columns)
  if row > n then return 1 end
  local found = 0
  for column = 1, n do
    local free = true
    for other = 1, row - 1 do
      local gap = columns[other] - column
      if gap == 0 or gap == row - other or gap == other - row then free = false break end
    end
    if free then
      columns[row] = column
      found = found + queens(n, row + 1, columns)
    end
  end
  return found
end

for _ = 1, 8 do
  print(tree(), log(), distance(("kitten "):rep(35), ("sitting "):rep(35)), bounce(), queens(8, 1, {}))
end
