-- Takes the oldest lease of a kind from the first owner that offers one.
--
-- KEYS[1]  where this claim's result is kept, so that a retry gets the same
-- KEYS     then, for each owner, its offers and its claimed leases
-- ARGV     the kind, and the milliseconds for which the claim holds
--
-- Returns "index entry", counting owners from 0, or nil.
local earlier = redis.call('GET', KEYS[1])
if earlier then
  return earlier
end
for i = 2, #KEYS, 2 do
  -- "!" is the character after the space that ends the kind.
  local entry = redis.call('ZRANGEBYLEX', KEYS[i], '[' .. ARGV[1] .. ' ', '(' .. ARGV[1] .. '!', 'LIMIT', 0, 1)[1]
  if entry then
    local time = redis.call('TIME')
    local result = (i / 2 - 1) .. ' ' .. entry
    redis.call('ZREM', KEYS[i], entry)
    redis.call('HSET', KEYS[i + 1], entry, time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[2])
    redis.call('SET', KEYS[1], result, 'PX', ARGV[2])
    return result
  end
end
return false
