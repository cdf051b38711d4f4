-- Builders hold this script as text, without its comments. An empty line ends the function.
--- Picks the name under which a key lives while its family is being renamed.
---@param names string[] The new name, then the old ones.
---@param create string Which name a key gets if it has none yet: "old" or "new".
---@return string
local function route(names, create)
  assert(create == 'old' or create == 'new', 'say old or new')
  for _, name in ipairs(names) do
    if redis.call('EXISTS', name) == 1 then return name end
  end
  return create == 'old' and names[2] or names[1]
end

return redis.call(ARGV[2], route(KEYS, ARGV[1]), unpack(ARGV, 3))
