-- The requests that wrk sends. The argument is the pause before each, in milliseconds.
local pause

function init(arguments)
  pause = tonumber(arguments[1])
end

function delay()
  return pause
end

function request()
  local choice = math.random(100)
  if choice <= 60 then return wrk.format("GET", "/books/" .. math.random(1000)) end
  if choice <= 85 then return wrk.format("GET", "/authors/" .. math.random(100)) end
  if choice <= 99 then return wrk.format("GET", "/search/" .. math.random(99)) end
  return wrk.format("POST", "/books/" .. math.random(1000) .. "/loans", nil, "")
end
