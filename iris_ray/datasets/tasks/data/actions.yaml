# The controls that layouts.yaml repeats. This is a model-written phrase book, in the notation of words.yaml.
record:
  view: {labels: "View; Details; Open; View details; Show; See more", icons: "eye; visibility; external-link", "on": "view {}; open {}; [show|see] the details of {}; look at {}; inspect {}; bring up {}; take me to {}"}
  edit: {labels: "Edit; Edit; Modify; Update; Change", icons: "pencil; pen; edit; pen-to-square; pencil-square", "on": "edit {}; change {}; modify {}; make changes to {}; correct a mistake in {}; update {}"}
  delete: {labels: "Delete; Delete; Remove", icons: "trash; trash-can; trash-alt; delete; bin", "on": "delete {}; remove {}; get rid of {}; erase {}; throw away {}"}
  duplicate: {labels: "Duplicate; Clone; Make a copy", icons: "copy; clone; files", "on": "duplicate {}; make a copy of {}; clone {}; create another one just like {}"}
  download: {labels: "Download", icons: "download; cloud-download; file-download", "on": "download {}; save {} to my computer; get a local copy of {}"}
  print: {labels: "Print", icons: "printer; print", "on": "print {}; get {} on paper; send {} to the printer"}
  share: {labels: "Share", icons: "share; share-nodes; share-2", "on": "share {}; let others see {}; share {} with a friend"}
  archive: {labels: "Archive", icons: "archive; box-archive", "on": "archive {}; file {} away; move {} to the archive"}
  rename: {labels: "Rename", "on": "rename {}; give {} another name; change the name of {}", also: edit}
  more: {labels: "More; Actions; More actions; Options; Open menu", icons: "ellipsis; dots-vertical; more-vert; three-dots; more-horizontal; ellipsis-v", "on": "open the [actions |options ||three-dot ]menu [of|for] {}; show more [actions|options] for {}"}
  select: {role: checkbox, labels: "Select; Select row; Toggle selection", "on": "select {}; tick {}; check the box [of|next to|for] {}; [tick|click] the checkbox [of|beside|for] {}"}
  approve: {labels: "Approve; Accept; Confirm", icons: "check; check-circle; tick", "on": "approve {}; accept {}; say yes to {}; sign off on {}; give {} the go-ahead"}
  reject: {labels: "Reject; Decline; Deny", icons: "x; times; ban; x-circle", "on": "reject {}; turn down {}; decline {}; refuse {}; say no to {}"}
  refund: {labels: "Refund; Issue refund", "on": "refund {}; give the money back for {}; reimburse {}"}
  track: {labels: "Track; Track package", icons: "truck", "on": "track {}; see where the parcel is for {}; follow the delivery of {}"}
  pay: {labels: "Pay; Pay now", icons: "credit-card", "on": "pay {}; settle {}; make the payment for {}"}
  cancel: {labels: "Cancel", "on": "cancel {}; call off {}", also: delete; reject}
  enable: {role: switch, labels: "Active; Enabled; Toggle; On", "on": "[turn|switch] [on|off] {}; toggle {}; [enable|disable] {}; flip the switch [of|for] {}"}
  status: {role: combobox, labels: "Status; State", "on": "change the status of {}; set the status of {} to [Done|Pending|Closed]"}
  assign: {labels: "Assign; Assign to", icons: "user-plus", "on": "assign {}; hand {} to a colleague; choose who handles {}"}
  done: {role: checkbox, labels: "Done; Complete; Mark as done", "on": "mark {} as [done|finished|complete]; tick off {}; check off {}; complete {}", also: select}
  restart: {labels: "Restart; Reboot", icons: "rotate-cw; refresh; arrow-repeat", "on": "restart {}; reboot {}; bounce {}"}
  stop: {labels: "Stop; Shut down", icons: "power; stop; stop-circle", "on": "stop {}; shut down {}; power off {}; halt {}"}
  logs: {role: link, labels: "Logs; View logs", icons: "terminal; scroll-text", "on": "[read|show|open] the logs of {}; see the log output of {}"}
people:
  message: {labels: "Message; Send message; Chat", icons: "message-circle; chat; comment", "on": "message {}; write to {}; send {} a message; start a chat with {}"}
  call: {labels: "Call", icons: "phone; telephone", "on": "call {}; phone {}; ring {}; give {} a call"}
  follow: {labels: "Follow; + Follow", "on": "follow {}; start following {}; get updates from {}"}
  block: {labels: "Block; Suspend; Ban", icons: "ban; user-x; user-slash", "on": "block {}; ban {}; suspend {}; lock {} out"}
  profile: {role: link, labels: "Profile; View profile", icons: "user; person", "on": "open the profile of {}; see {}'s profile; learn more about {}", also: view}
  role: {role: combobox, labels: "Role; Access level; Permission", "on": "change the role of {}; make {} an admin; set the access level for {}"}
posts:
  reply: {labels: "Reply; Respond", icons: "reply; corner-up-left", "on": "reply to {}; answer {}; respond to {}; write back to {}"}
  forward: {labels: "Forward", icons: "forward; corner-up-right", "on": "forward {}; pass {} on to {first}"}
  star: {labels: "Star; Not starred; Favorite", icons: "star; star-o; star-border", "on": "star {}; mark {} with a star; add {} to my favourites"}
  unread: {labels: "Mark as unread; Mark unread", icons: "envelope; mail", "on": "mark {} as unread; make {} look new again"}
  snooze: {labels: "Snooze; Remind me", icons: "clock; alarm", "on": "snooze {}; remind me later about {}"}
  like: {labels: "Like; Upvote; Helpful", icons: "thumbs-up; hand-thumbs-up; thumb-up", "on": "like {}; upvote {}; give {} a thumbs up; vote for {}"}
  dislike: {labels: "Dislike; Downvote; Not helpful", icons: "thumbs-down; thumb-down", "on": "dislike {}; downvote {}; give {} a thumbs down; vote against {}"}
  report: {labels: "Report; Flag; Report abuse", icons: "flag", "on": "report {}; flag {} as inappropriate; tell the moderators about {}"}
  read: {role: link, labels: "Read more; Continue reading; Learn more; More »; Full story; Read more →", "on": "read {}; read more [of|about] {}; open {}; see the rest of {}", also: view}
  comments: {role: link, labels: "Comments; Discuss; {2-90} comments", icons: "comments; message-square", "on": "see the comments on {}; open the discussion of {}; read what people say about {}"}
  bookmark: {labels: "Save; Bookmark; Save for later", icons: "bookmark", "on": "bookmark {}; save {} for later; keep {} on my list"}
  play: {labels: "Play", icons: "play; play-circle; play-arrow", "on": "play {}; start {}; put on {}"}
  queue: {labels: "Add to playlist; Add to queue", icons: "list-plus; playlist-add", "on": "queue {}; add {} to my playlist; line up {} for later"}
shop:
  cart: {labels: "Add to cart; Add to basket; Add to bag; Add To Cart; ADD TO CART; Add", icons: "shopping-cart; cart-plus; bag; basket", "on": "add {} to [the|my] [cart|basket|bag]; put {} in [the|my] [cart|basket]; buy {}; order {}; get {}"}
  wish: {labels: "Add to wishlist; Wishlist; Favourite; Save", icons: "heart; heart-o; favorite-border", "on": "add {} to my [wish list|wishlist|favourites]; save {} for later; favourite {}; heart {}"}
  compare: {labels: "Compare; Add to compare", icons: "shuffle; git-compare; scale", "on": "compare {}; add {} to the comparison"}
  preview: {labels: "Quick view; Quick look; Preview", icons: "eye; zoom-in", "on": "take a quick look at {}; preview {}; open the quick view of {}", also: view}
  reviews: {role: link, labels: "Reviews; {2-400} reviews; ({2-400} Reviews)", "on": "read the reviews of {}; see what buyers think of {}"}
  quantity: {role: spinbutton, labels: "Quantity; Qty", "on": "set the quantity of {} to {2-9}; change how many of {} I get; type {2-9} as the amount of {}", also: increase; decrease}
  increase: {labels: "+; Increase quantity; Increase", icons: "plus; add", "on": "add one more of {}; increase the quantity of {}; get another of {}"}
  decrease: {labels: "-; −; Decrease quantity; Decrease", icons: "minus; dash", "on": "take one fewer of {}; [decrease|reduce|lower] the quantity of {}"}
  remove: {labels: "Remove; Remove item; ×; Delete", icons: "x; trash; close; times", "on": "remove {}; take {} out of [the|my] [cart|basket]; drop {}; delete {}"}
  plan: {labels: "Get started; Choose plan; Sign up; Buy now; Subscribe; Select; Purchase", "on": "[choose|pick|buy|get|take] {}; sign up for {}; subscribe to {}; go with {}"}
  features: {role: link, labels: "See all features; Learn more; What's included", "on": "see what {} includes; read about the features of {}; learn more about {}"}
  book: {labels: "Book; Book now; Reserve; Select", "on": "book {}; reserve {}; make a reservation for {}; take {}"}
  map: {role: link, labels: "Map; Directions; Show on map", icons: "map-pin; geo-alt; location-dot", "on": "show {} on the map; get directions to {}; see where {} is"}
  apply: {labels: "Apply; Apply now", "on": "apply for {}; send an application for {}"}
  enrol: {labels: "Enroll; Join; Register", "on": "enrol in {}; sign up for {}; join {}; register for {}"}
  install: {labels: "Install; Connect; Add", "on": "install {}; connect {}; add {}; hook up {}"}
panel:
  collapse: {labels: "Collapse; Minimize", icons: "minus; chevron-up; dash", "on": "collapse {}; minimise {}; fold {} away"}
  close: {labels: "Close; Dismiss; ×", icons: "x; times; close; x-lg; xmark", "on": "close {}; dismiss {}; get rid of {}", also: delete; cancel}
  maximize: {labels: "Maximize; Full screen; Expand", icons: "maximize; expand; fullscreen; arrows-fullscreen", "on": "maximise {}; enlarge {}; show {} in full screen"}
  refresh: {labels: "Refresh; Reload", icons: "refresh-cw; sync; arrow-clockwise; rotate", "on": "refresh {}; reload {}; fetch the latest data for {}"}
  configure: {labels: "Settings; Configure; Manage", icons: "cog; gear; settings; wrench", "on": "configure {}; open the settings of {}; adjust the options of {}", also: edit; more}
  all: {role: link, labels: "View all; See all; More info; Show more; View details", "on": "see all of {}; view everything in {}; get more information on {}; open the full list of {}", also: view; read}
  export: {labels: "Export; Export CSV; Download report", icons: "download; file-export", "on": "export {}; download the data of {}; save {} as a spreadsheet", also: download}
  add: {labels: "Add; New; Add new; + Add", icons: "plus; plus-circle", "on": "add an entry to {}; create a new item in {}; add something under {}"}
  filter: {role: searchbox, labels: "Search; Search...; Filter", "on": "search [in|within] {}; look for {query} in {}; type {query} in the search box of {}"}
  next: {role: link, labels: "Next; ›; Next page; »", icons: "chevron-right; angle-right", "on": "go to the next page of {}; page forward in {}"}
  previous: {role: link, labels: "Previous; ‹; Prev; «", icons: "chevron-left; angle-left", "on": "go to the previous page of {}; go back a page in {}"}
  save: {labels: "Save; Save changes; Update; Submit; Apply", "on": "save {}; submit {}; save my changes to {}; confirm the changes in {}"}
  reset: {labels: "Reset; Clear", "on": "reset {}; clear {}; start {} over"}
  copy: {labels: "Copy; Copy to clipboard", icons: "clipboard; copy; content-copy", "on": "copy {}; put {} on the clipboard"}
fields:
  first_name: {role: textbox, labels: "First name; Given name; First Name *", "on": "enter {first} as the first name [for|in] {}; fill in the given name of {}"}
  last_name: {role: textbox, labels: "Last name; Surname; Family name; Last Name *", "on": "enter {last} as the [surname|last name] [for|in] {}; fill in the family name of {}"}
  email: {role: textbox, labels: "Email; E-mail; Email address; Your email", "on": "enter {email} [for|in] {}; type the email address [for|in] {}; set the e-mail of {} to {email}"}
  password: {role: textbox, labels: "Password; Password *", "on": "type the password [for|in] {}; enter hunter{1-99} as the password in {}"}
  phone: {role: textbox, labels: "Phone; Telephone; Mobile; Phone number", "on": "enter the phone number [for|of] {}; put {phone} as the number to call for {}"}
  street: {role: textbox, labels: "Street; Address line 1; Street address", "on": "enter {street} [for|in] {}; fill in the street of {}"}
  city: {role: textbox, labels: "City; Town; Town / City", "on": "set the [city|town] of {} to {city}; enter the [city|town] for {}"}
  zip: {role: textbox, labels: "ZIP; Postcode; Postal code; Zip code", "on": "enter the [postcode|zip code|postal code] [for|of] {}; type {10000-99999} as the [ZIP|postcode] of {}"}
  country: {role: combobox, labels: "Country; Country/Region", "on": "choose {country} for {}; set the country of {}; pick the country for {}"}
  date: {role: textbox, labels: "Date; dd/mm/yyyy; Select date", "on": "set the date of {}; enter the day of {}; pick the date for {}"}
  hour: {role: combobox, labels: "Time; Hour", "on": "set the time of {} to {time}; choose the hour of {}"}
  minimum: {role: spinbutton, labels: "Min; Minimum; From", "on": "set the [lowest|minimum] {} to {1-50}; enter a lower limit for {}"}
  maximum: {role: spinbutton, labels: "Max; Maximum; Up to", "on": "set the [highest|maximum] {} to {50-900}; enter an upper limit for {}"}
  "yes": {role: radio, labels: "Yes", "on": "answer yes [to|for|on] {}; say yes to {}"}
  "no": {role: radio, labels: "No", "on": "answer no [to|for|on] {}; say no to {}"}
  good: {role: radio, labels: "Good; Satisfied", "on": "rate {} as good; say that I am happy with {}"}
  poor: {role: radio, labels: "Poor; Dissatisfied", "on": "rate {} as poor; say that I am unhappy with {}"}
  by_email: {role: checkbox, labels: "Email; By email", "on": "get emails about {}; turn on email alerts for {}; stop the e-mails about {}"}
  by_text: {role: checkbox, labels: "SMS; Text message", "on": "get texts about {}; turn on SMS for {}"}
  by_push: {role: checkbox, labels: "Push; Mobile push", "on": "get push notifications for {}; turn off push alerts about {}"}
manual:
  overview: {role: link, labels: "Overview; Introduction; About", "on": "read the [introduction to|overview of] {}; get a first idea of {}"}
  examples: {role: link, labels: "Examples; Example; Recipes", "on": "see examples of {}; show me sample code for {}; open the {} examples"}
  reference: {role: link, labels: "API reference; API; Reference; Methods", "on": "open the API reference of {}; look up the methods of {}"}
  setup: {role: link, labels: "Installation; Install; Setup", "on": "learn how to install {}; open the setup instructions for {}"}
  options: {role: link, labels: "Options; Configuration; Parameters", "on": "see the options of {}; read how to configure {}"}
  errors: {role: link, labels: "Errors; Exceptions; Troubleshooting", "on": "see what can go wrong with {}; read about the errors of {}"}
  changes: {role: link, labels: "Changelog; Release notes; What's new", "on": "see what changed in {}; read the release notes of {}"}
  source: {role: link, labels: "Source; source; View source; src", icons: "code; github", "on": "see the source code of {}; read the implementation of {}"}
  anchor: {role: link, labels: "¶; #; Permalink; Link to this heading", icons: "link; anchor", "on": "get the permalink of {}; click the anchor link of {}"}
  windows: {role: link, labels: "Windows; Windows installer; .exe", icons: "windows", "on": "download {} for Windows; get the Windows build of {}"}
  mac: {role: link, labels: "macOS; Mac; .dmg", icons: "apple", "on": "download {} for my Mac; get the macOS build of {}"}
departments:
  shoes: {role: link, labels: "Shoes; Footwear", "on": "browse [shoes|footwear] for {}; find sneakers for {}"}
  coats: {role: link, labels: "Jackets; Coats & Jackets; Outerwear", "on": "browse [jackets|coats] for {}; find a winter coat for {}"}
  tops: {role: link, labels: "T-Shirts; Tops; Shirts", "on": "browse [shirts|tops] for {}; find a tee for {}"}
  sale: {role: link, labels: "Sale; Clearance; Outlet", "on": "see the sale for {}; find discounts for {}"}
  new: {role: link, labels: "New in; New arrivals", "on": "see what is new for {}; browse the latest arrivals for {}"}
