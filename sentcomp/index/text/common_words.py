"""English words that a word list saves room on. Users' files depend on them: never edit them."""

# No word list has these.
STOP_WORDS = frozenset(
    """a about after all also an and any are as at be been before being but by can could did do
    does for from had has have he her here him his how i if in into is it its may me more most my
    no not now of on one only or other our out over s said she should so some such t than that the
    their them then there these they this those to up upon us very was we were what when where
    which while who will with would you your
    """.split()
)

# The 1,024 next commonest, in a sample of Wikipedia and books. A long word list only counts those
# that several of its passages have.
COMMON_WORDS = tuple(
    """0 000 1 10 100 11 12 13 14 15 16 17 18 19 1990 1996 1997 1998 1999 2 20 2000 2001 2002 2003
    2004 2005 2006 2007 2008 2009 2010 2011 2012 2013 2014 2015 2016 2017 2018 21 22 23 24 25 26
    27 28 29 3 30 4 40 5 50 6 7 8 9 able above academy according across act action active added
    addition administration again against age air album allowed almost alone along already
    although always am america american among ancient announced another answered anything
    appearance appeared appointed april area areas arms army around art arts asked associated
    association attack attended attention august australia author available award awards away b
    back bad band bank base based battle bay beautiful became because become becoming bed began
    begin beginning behind believe believed below best better between beyond big black blood blue
    board body book books born both boy boys bring british brother brought brown building built
    business c california call called came campaign canada cannot capital captain car care career
    carried case cases cause caused center central centre century certain championship change
    changed changes chapter character charles chief child children china christian church cities
    city civil class clear close closed club co coach coast cold collection college come comes
    coming command committee common community companies company complete completed conference
    considered construction continued control council countries country county course court
    covered created cried cross culture cup current currently cut d dark data date daughter david
    day days de dead deal dear death debut december decided deep degree department described
    design designed despite developed development didn died different directed direction director
    discovered distance district division doctor don done door down drew due during e each earlier
    early earth east eastern economic education effect eight either elected election end ended
    energy england english enough entered especially established europe european even evening
    event events eventually ever every everything example except executive experience eye eyes f
    face fact failed fall family famous far father fear features february federal feel feet fell
    fellow felt festival few field figure film final finally financial find fine finished fire
    first five floor followed following food foot football force forced forces foreign forest form
    formed former forms formula forward found foundation founded four fourth france free french
    friend friends front full further future g game games gave general generally george german
    germany get getting girl girls give given go goal god going gold gone good got government
    grand gray great greater green grew ground group groups h hair half hall hand hands happened
    hard having head health hear heard heart heavy held help henry herself high higher highest
    hill himself historical history hold home hope horse hour hours house houses however human
    hundred husband idea ii immediately important include included includes including increased
    indeed independent india indian individual industry influence information initially inside
    instead institute interest international introduced involved island itself jack james january
    john joined july june just keep kept key killed kind king kingdom knew know known l la lady
    laid land language large larger largest last late later latter launched law lay lead leader
    leading league least leave leaving led left legal length less let letter level life light like
    likely limited line lines list little live lived lives living ll local located london long
    longer look looked looking lord loss lost love low lower m made magazine main major make makes
    making man management manner many march market married mary master match material matter mean
    means media medical meet member members men met mid middle might miles military million mind
    minister minute minutes miss model modern moment money month months morning mostly mother move
    moved movement mr mrs much museum music must myself name named national nations native natural
    nature near nearly need network never new news next night nine non nor north northern nothing
    november number numerous o october off office officer official often oh old once open opened
    opening order ordered organization original originally others outside own owned p paper paris
    park part particular particularly parts party pass passed past paul pay peace people per
    performance performed perhaps period person personal peter place placed places plan play
    played player players playing plays point points poland police political poor popular
    population position possible post power practice present president pretty previous previously
    prior private process produced production products professional program project property
    proposed provide provided province public published put queen question quickly quite r race
    radio raised ran range rather re reached read ready real really reason received recent record
    recorded records red region regular related release released religious remained replaced
    replied report reported required research rest result results return returned right rights
    river road robert rock role roman room rose round royal run running russian same san sat saw
    say saying says scene school science sea season seat second section see seemed seen self
    senior sense sent september series served service services set seven several shall ship short
    show showed shows side signed significant similar since single sir sister site six size small
    social society sold something sometimes son song songs soon sort sound source south southern
    space speak special species spent spoke st stage stand standard standing star stars start
    started state stated states station still stone stood stop story strange street strong
    structure student students studied studies study style subject success successful suddenly
    summer sun support supported sure system systems table take taken taking talk team teams
    technology television tell ten term terms themselves theory therefore thing things think third
    thomas though thought three through throughout thus till time times title today together told
    tom too took top total towards town track trade traditional train training tried true turn
    turned twenty two type u uk under understand union united university until use used using
    usually v valley variety various ve version video view village voice want wanted war
    washington water way week well went west western whether white whole whom whose why wide wife
    william win wind window winning wish within without woman women won word words work worked
    working works world writing written wrote x year years yes yet york young youth
    """.split()
)
