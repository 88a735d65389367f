-- One short step of copying a log. Appends go on between the steps; the last one catches up and swaps at once.
--
-- KEYS: the lease, the log, its copy.
-- ARGV: the lease's holder, how many entries the copy has, and the step:
--   'put', then the id, event, body and crc of each entry;
--   'copy', the first id and the last ('+' for all, and then to swap).
-- Gives the copy's length and where to go on, which is '' when the step is complete.
local call, log, copy = redis.call, KEYS[2], KEYS[3]
local holder = call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 'lease' end
if call('XLEN', copy) ~= tonumber(ARGV[2]) then return 'copy' end

local function pause(from)
  call('EXPIRE', copy, 600) -- A hub that dies here must not leave the memory taken.
  return {call('XLEN', copy), from}
end

local function named(list)
  local fields = {}
  for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
  return fields
end

if ARGV[3] == 'put' then
  for i = 4, #ARGV, 4 do call('XADD', copy, ARGV[i], 'event', ARGV[i + 1], 'body', ARGV[i + 2], 'crc', ARGV[i + 3]) end
  return pause('')
end

local is_stream, from, room = call('TYPE', log).ok == 'stream', ARGV[4], 1048576
while is_stream do
  local entries = call('XRANGE', log, from, ARGV[5], 'COUNT', 8)
  if #entries == 0 then break end
  if room <= 0 then return pause(from) end
  for _, entry in ipairs(entries) do
    call('XADD', copy, entry[1], unpack(entry[2]))
    from, room = '(' .. entry[1], room - 1024 - #(entry[2][4] or '')
  end
end
if ARGV[5] ~= '+' then return pause('') end

if is_stream then
  -- A deleted last entry must still show as a gap. This fails, as it should, if the copy has gone further.
  redis.pcall('XSETID', copy, named(call('XINFO', 'STREAM', log))['last-generated-id'])
  -- Plain Redis clients keep their places, and what they had not acknowledged.
  for _, listed in ipairs(call('XINFO', 'GROUPS', log)) do
    local group = named(listed)
    call('XGROUP', 'CREATE', copy, group.name, group['last-delivered-id'])
    for _, held in ipairs(call('XPENDING', log, group.name, '-', '+', group.pending)) do
      call('XCLAIM', copy, group.name, held[2], 0, held[1], 'IDLE', held[3], 'RETRYCOUNT', held[4], 'FORCE', 'JUSTID')
    end
  end
end
call('PERSIST', copy)
call('UNLINK', log)
call('RENAME', copy, log)
return {0, ''}
