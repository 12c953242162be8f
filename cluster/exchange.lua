-- Writes one node's record, and reads every live node's.
--
-- KEYS[1]  a hash of each node's record
-- KEYS[2]  a sorted set of the nodes, by when each counts as dead
-- ARGV     the node, its record or '' to write none, and the milliseconds that it lasts
--
-- Returns each record, followed by the milliseconds that it has left.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if ARGV[2] ~= '' then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
  redis.call('ZADD', KEYS[2], now + ARGV[3], ARGV[1])
end
local live, nodes = {}, redis.call('ZRANGE', KEYS[2], 0, -1, 'WITHSCORES')
for i = 1, #nodes, 2 do
  local record, left = redis.call('HGET', KEYS[1], nodes[i]), nodes[i + 1] - now
  if record and left > 0 then
    live[#live + 1] = record
    live[#live + 1] = tostring(left)
  else
    redis.call('HDEL', KEYS[1], nodes[i])
    redis.call('ZREM', KEYS[2], nodes[i])
  end
end
return live
