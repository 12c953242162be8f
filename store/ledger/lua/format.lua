-- Starts every script. It takes the first key and argument for itself: the
-- format's key, which an empty Redis lacks, and the format that the caller writes.
local format_key, format = table.remove(KEYS, 1), table.remove(ARGV, 1)
local found = redis.call('GET', format_key)
if not found then
  redis.call('SET', format_key, format)
elseif found ~= format then
  return redis.error_reply('RUNGFORMAT ' .. found)
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

