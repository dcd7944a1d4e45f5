-- The requests that wrk sends. The arguments are the pause before each, in milliseconds, and the percentage that write.
local pause, writes

function init(arguments)
  pause, writes = tonumber(arguments[1]), tonumber(arguments[2])
end

function delay()
  return pause
end

function request()
  local choice = math.random(100)
  if choice <= 60 then return wrk.format("GET", "/books/" .. math.random(1000)) end
  if choice <= 85 then return wrk.format("GET", "/authors/" .. math.random(100)) end
  if choice <= 100 - writes then return wrk.format("GET", "/search/" .. math.random(99)) end
  return wrk.format("POST", "/books/" .. math.random(1000) .. "/loans", nil, "")
end
